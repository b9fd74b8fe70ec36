"""The `wrist-pairs` cohort, from the FracAtlas download and our model-labelled wrist centres."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.store import map_in_threads
from datamodules.importers.draft import Draft, Picture
from datamodules.importers.labels import Classes, attach_labels, read_annotations
from datamodules.importers.scan import inspect_picture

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
    studies = map_in_threads(lambda pair: _read_pair(root, pair), pairs, "Reading pictures")
    draft.pictures = [picture for study in studies for picture in study]
    draft.faults += [picture.fault for picture in draft.pictures if picture.fault]
    missing = [f"W{pair.pair:04}" for pair, study in zip(pairs, studies, strict=True) if not study]
    draft.unused += [(name, "not in this download") for name in missing]
    if not draft.pictures:
        draft.faults.append(
            f"{root / 'images'} holds none of the pairs. Download all of FracAtlas."
        )
    elif missing:
        draft.notes.append(
            f"Pairs missing from this download: {len(missing)}. Figures will differ."
        )

    wanted = {picture.file.name for picture in draft.pictures}
    outlines = read_annotations(root / OUTLINES, "coco", draft.faults)
    outlines = [(file, found) for file, found in outlines if Path(found.picture).name in wanted]
    labels = {shape.label for _, found in outlines for shape in found.shapes}
    attach_labels(outlines, Classes([], list(labels), []), draft)
    for study in studies:
        _label(study)
    return draft


def _read_pair(root: Path, pair: Any) -> list[Picture]:
    """The frontal picture and the lateral, which has the next number. Empty if one is missing."""
    study = []
    for offset, view, centre in [(0, View.AP, pair[2:4]), (1, View.LA, pair[4:6])]:
        name = f"IMG{pair.pair + offset:07}.jpg"
        files = [file for folder in _FOLDERS if (file := root / "images" / folder / name).exists()]
        if not files:
            return []
        picture = inspect_picture(files[0], f"images/{name}", None)
        picture.study, picture.patient = f"W{pair.pair:04}", f"P{pair.patient:04}"
        picture.view = view.value
        corners = np.add(centre, [[-BONE_PIXELS / 2], [BONE_PIXELS / 2]])
        picture.bone = corners.clip(0, picture.size).ravel()
        picture.facts = {"fold": pair.fold, "cast": pair.cast, "child": pair.child}
        study.append(picture)
    return study


def _label(study: list[Picture]) -> None:
    for picture in study:
        picture.fractures = [box.round(1) for box in picture.fractures if picture.in_bone(box)]
    fractured = any(picture.fractures for picture in study)
    elsewhere = not fractured and any(p.file.parent.name == _FOLDERS[0] for p in study)
    for picture in study:
        picture.fractured = int(fractured)
        picture.left_out = "fractured, but not at the wrist" if elsewhere else ""
