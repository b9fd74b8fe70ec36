"""The `wrist-pairs` cohort, from the FracAtlas download and our model-labelled wrist centres."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.parallel import map_in_threads
from datamodules.importers.classes import Classes
from datamodules.importers.draft import Draft, ImageFile
from datamodules.importers.labels import attach_labels, read_annotations
from datamodules.importers.scan import inspect_image

CENTRES = Path(__file__).with_name("fracatlas_centres.csv")
OUTLINES = "Annotations/COCO JSON/COCO_fracture_masks.json"
BONE_PIXELS = 80
_FOLDERS = ("Fractured", "Non_fractured")


def import_fracatlas(root: Path) -> Draft:
    """`root` holds `images` and `Annotations`."""
    if not (root / OUTLINES).is_file():
        raise InputError(f"{root} has no {OUTLINES}. images= must name the FracAtlas folder.")
    draft = Draft()
    pairs = list(pd.read_csv(CENTRES).itertuples())
    studies = map_in_threads(lambda pair: _read_pair(root, pair), pairs, "Reading images")
    draft.files = [image for study in studies for image in study]
    draft.errors += [image.error for image in draft.files if image.error]
    missing = [f"W{pair.pair:04}" for pair, study in zip(pairs, studies, strict=True) if not study]
    draft.unused += [(name, "not in this download") for name in missing]
    if not draft.files:
        draft.errors.append(
            f"{root / 'images'} holds none of the pairs. Download all of FracAtlas."
        )
    elif missing:
        draft.notes.append(
            f"Pairs missing from this download: {len(missing)}. Results will differ."
        )

    wanted = {image.file.name for image in draft.files}
    outlines = read_annotations(root / OUTLINES, "coco", draft.errors)
    outlines = [(file, found) for file, found in outlines if Path(found.image).name in wanted]
    labels = {shape.label for _, found in outlines for shape in found.shapes}
    attach_labels(outlines, Classes([], list(labels), []), draft)
    for study in studies:
        _label(study)
    return draft


def _read_pair(root: Path, pair: Any) -> list[ImageFile]:
    """The frontal image and the lateral, which has the next number. Empty if one is missing."""
    study = []
    for offset, view, centre in [(0, View.AP, pair[2:4]), (1, View.LA, pair[4:6])]:
        name = f"IMG{pair.pair + offset:07}.jpg"
        files = [file for folder in _FOLDERS if (file := root / "images" / folder / name).exists()]
        if not files:
            return []
        image = inspect_image(files[0], f"images/{name}", None)
        image.study, image.patient = f"W{pair.pair:04}", f"P{pair.patient:04}"
        image.view = view.value
        corners = np.add(centre, [[-BONE_PIXELS / 2], [BONE_PIXELS / 2]])
        image.bone = corners.clip(0, image.size).ravel()
        image.facts = {"fold": pair.fold, "cast": pair.cast, "child": pair.child}
        study.append(image)
    return study


def _label(study: list[ImageFile]) -> None:
    for image in study:
        image.fractures = [box.round(1) for box in image.fractures if image.in_bone(box)]
    fractured = any(image.fractures for image in study)
    elsewhere = not fractured and any(image.file.parent.name == _FOLDERS[0] for image in study)
    for image in study:
        image.fractured = int(fractured)
        image.left_out = "fractured, but not at the wrist" if elsewhere else ""
