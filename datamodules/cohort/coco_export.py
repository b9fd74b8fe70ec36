"""Predicted boxes as COCO, to correct in a labelling tool and import again."""

import json
import os
from pathlib import Path

import pandas as pd

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.geometry.boxes import ROTATED_COLUMNS, to_corners

_CATEGORIES = {"bone": 1, "fracture": 2}


def write_coco(boxes: pd.DataFrame, cohort: Cohort, path: Path) -> None:
    """A fracture is a polygon, since plain COCO has no angle. Names omit the shared folders."""
    root = cohort.pictures.root.resolve()
    files = {name: os.path.normpath(root / name) for name in cohort.images.path}
    top = os.path.commonpath([Path(file).parent for file in files.values()])
    ids = {name: number for number, name in enumerate(cohort.part(Part.TEST).path, start=1)}
    images = [
        {
            "id": number,
            "file_name": Path(files[name]).relative_to(top).as_posix(),
            **cohort.sizes.loc[name].astype(int).to_dict(),
        }
        for name, number in ids.items()
    ]
    outlines = to_corners(boxes[ROTATED_COLUMNS].to_numpy(float)).round(3)
    annotations = [
        {
            "id": number,
            "image_id": ids[box.path],
            "category_id": _CATEGORIES[box.kind],
            "bbox": [*corners.min(axis=0), *(corners.max(axis=0) - corners.min(axis=0)).round(3)],
            "segmentation": [corners.ravel().tolist()] if box.kind == "fracture" else [],
            "area": box.w * box.h,
            "iscrowd": 0,
            "score": box.score,
        }
        for number, (box, corners) in enumerate(zip(boxes.itertuples(), outlines, strict=True), 1)
    ]
    categories = [{"id": number, "name": name} for name, number in _CATEGORIES.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(content), encoding="utf-8")
