"""A cohort from the GRAZPEDWRI-DX download (Nagy et al., Scientific Data 9:222, 2022)."""

from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.parallel import map_in_threads
from datamodules.importers.classes import Classes
from datamodules.importers.draft import Draft, ImageFile
from datamodules.importers.labels import attach_labels, read_annotations
from datamodules.importers.scan import inspect_image, walk
from datamodules.storage.cells import Parser, filled, one_of, parse_cells, whole_number
from datamodules.storage.sheets import read_sheet

TABLE = "dataset.csv"
TARGETS = ("fracture", "scaphoid")
_SCAPHOID_CODE = "72B"  # in the AO classification
_FRACTURE_CLASSES = ["3", "fracture"]
_FLAGS = ["cast", "metal", "initial_exam", "diagnosis_uncertain"]
_PARSERS: dict[str, Parser] = {
    "filestem": filled,
    "patient_id": whole_number,
    "study_number": whole_number,
    "laterality": one_of({"l": "L", "r": "R"}, "L or R"),
    "projection": one_of({"1": View.AP, "2": View.LA, "3": View.OBL}, "1, 2 or 3"),
    **dict.fromkeys(
        ["fracture_visible", *_FLAGS], one_of({"": 0, "0": 0, "1": 1, "1.0": 1}, "1 or nothing")
    ),
}


def import_grazpedwri(root: Path, target: str) -> Draft:
    """The table, the images and their YOLO labels are found by name, at any depth."""
    if target not in TARGETS:
        raise InputError(f"target={target} must be one of {', '.join(TARGETS)}.")
    draft = Draft()
    files = {file.name: file for file in sorted(walk(root, draft.errors), reverse=True)}
    if TABLE not in files:
        raise InputError(f"{root} holds no {TABLE}. images= must name the GRAZPEDWRI-DX download.")
    table = read_studies(files[TABLE], target)
    present = (table["filestem"] + ".png").isin(files)
    if not present.any():
        raise InputError(f"{root} holds none of the images that {TABLE} lists. Unpack them there.")
    if not present.all():
        draft.unused += [(stem, "not in this download") for stem in table["filestem"][~present]]
        draft.notes.append(f"Images missing from this download: {(~present).sum()}.")
    table = table[present]

    labels = table["filestem"][table["boxed"]] + ".txt"
    if missing := [name for name in labels if name not in files]:
        raise InputError(f"{root} lacks {missing[0]}. Unpack the download's YOLO labels there.")
    draft.files = map_in_threads(
        lambda row: _read_image(files[f"{row.filestem}.png"], root, row),
        list(table.itertuples()),
        "Reading images",
    )
    draft.errors += [image.error for image in draft.files if image.error]
    _attach_fractures([files[name] for name in labels], draft)
    draft.notes.append("This set has no bone boxes: train with localizer=wrist.")
    return draft


def read_studies(file: Path, target: str) -> pd.DataFrame:
    """The table with `study`, `fractured` and `boxed`: the image's boxes show the target."""
    errors: list[str] = []
    sheet = read_sheet(file, [*_PARSERS, "ao_classification", "gender", "age"])
    table = parse_cells(sheet, file.name, _PARSERS, errors)
    if errors:
        raise InputError(f"{errors[0]} Use the download's own {TABLE}.")
    table["patient"] = table["patient_id"].map("P{:04}".format)
    visit = table["study_number"].map("-{:02}".format)
    table["study"] = table["patient"] + visit + table["laterality"]

    def in_study(flag: pd.Series) -> pd.Series:
        return flag.astype(bool).groupby(table["study"]).transform("any")

    codes, visible = table["ao_classification"], table["fracture_visible"] == 1
    if target == "scaphoid":
        fractured = in_study(codes.str.contains(_SCAPHOID_CODE))
        # A box does not name its bone, so it is the scaphoid's only if nothing else is broken.
        other_bone = in_study(codes.str.contains(rf"(?:^|;)\s*(?!{_SCAPHOID_CODE})\S"))
        boxed = visible & fractured & ~other_bone
    else:
        fractured, boxed = in_study(visible | (codes != "")), visible
    flags = {name: in_study(table[name]).astype(int) for name in _FLAGS}
    return table.assign(fractured=fractured.astype(int), boxed=boxed, **flags)


def _read_image(file: Path, root: Path, row: Any) -> ImageFile:
    image = inspect_image(file, file.relative_to(root).as_posix(), None)
    image.study, image.patient, image.side = row.study, row.patient, row.laterality
    image.view, image.fractured = row.projection, row.fractured
    image.facts = {"sex": row.gender, "age": row.age, **{f: getattr(row, f) for f in _FLAGS}}
    return image


def _attach_fractures(files: list[Path], draft: Draft) -> None:
    """The other classes mark text, metal, soft tissue and the like."""
    annotations = [
        (file, found._replace(shapes=[s for s in found.shapes if s.label in _FRACTURE_CLASSES]))
        for path in files
        for file, found in read_annotations(path, "yolo-obb", draft.errors)
    ]
    attach_labels(annotations, Classes([], _FRACTURE_CLASSES, []), draft)
