"""Predicted boxes as COCO, to correct in a labelling tool and import again."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.geometry.boxes import ROTATED_COLUMNS, to_corners

_CATEGORIES = {"bone": 1, "fracture": 2}


def write_coco(boxes: pd.DataFrame, cohort: Cohort, path: Path) -> None:
    """The test fold's boxes. Names omit the folders that all of the cohort's images share."""
    root = cohort.store.root.resolve()
    files = {name: os.path.normpath(root / name) for name in cohort.images.path}
    top = os.path.commonpath([Path(file).parent for file in files.values()])
    names = {name: Path(file).relative_to(top).as_posix() for name, file in files.items()}
    sizes = {
        names[name]: (cohort.sizes.width[name], cohort.sizes.height[name])
        for name in cohort.part(Part.TEST).path
    }
    write_boxes(boxes.assign(path=boxes.path.map(names)), sizes, path)


def write_boxes(boxes: pd.DataFrame, sizes: Mapping[str, tuple[int, int]], path: Path) -> None:
    """`boxes` has path, kind, the rotated columns and score; `sizes` each width and height.

    A fracture is a polygon, since plain COCO has no angle.
    """
    ids = {name: number for number, name in enumerate(sizes, start=1)}
    images = [
        {"id": ids[name], "file_name": name, "width": int(width), "height": int(height)}
        for name, (width, height) in sizes.items()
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
