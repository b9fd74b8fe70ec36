"""The rules that a cohort must keep. Each check yields messages with the file and the rows.

Tables are indexed by row number. Cells that did not parse are missing, and are reported already.
"""

from collections.abc import Iterator

import pandas as pd

from datamodules.cohort.tables import FRACTURES, IMAGES
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.images.image import MAX_STUDY_IMAGES


def study_errors(images: pd.DataFrame) -> Iterator[str]:
    for study, rows in images.groupby("study"):
        if len(rows) > MAX_STUDY_IMAGES:
            yield f"{IMAGES} from row {rows.index[0]}: {too_many_images(str(study), len(rows))}"
    for (path,), rows in _groups_of_repeats(images, ["path"]):
        yield f"{_at(rows)}: {path} is listed {len(rows)} times. Keep one row."
    for column in ("patient", "fractured"):
        for study, rows in _groups_that_disagree(images, "study", column):
            yield f"{_at(rows)}: the rows of study {study} differ in {column}. Make them agree."
    for study, rows in images[images.fractured.isna()].groupby("study"):
        yield f"{_at(rows)}: study {study} has a label or a box. Give all its rows fractured."
    for patient, rows in _groups_that_disagree(images, "patient", "fold"):
        folds = " and ".join(f"{fold:.0f}" for fold in sorted(rows.fold.dropna().unique()))
        yield f"{_at(rows)}: patient {patient} is in folds {folds}. Keep a patient in one fold."
    if images.fold.notna().any() and images.fold.isna().any():
        yield f"{_at(images[images.fold.isna()])}: no fold. Give every row a fold, or none."


def too_many_images(study: str, count: int) -> str:
    return (
        f"Study {study} has {count} images, and at most {MAX_STUDY_IMAGES} are allowed. "
        "A study is one wrist at one visit: split it, or leave out some repeats."
    )


def bone_errors(images: pd.DataFrame, sizes: pd.DataFrame) -> Iterator[str]:
    """`sizes` has the width and height of each readable image, by path."""
    bones = images[["path", *UPRIGHT_COLUMNS]].dropna(how="all", subset=UPRIGHT_COLUMNS)
    for row, path, x1, y1, x2, y2, width, height in bones.join(sizes, on="path").itertuples():
        if pd.isna([x1, y1, x2, y2]).any():
            yield f"{IMAGES} row {row}: the bone box is incomplete. Give four numbers, or none."
        elif x2 <= x1 or y2 <= y1:
            yield f"{IMAGES} row {row}: the bone box is empty. It needs x1 < x2 and y1 < y2."
        elif is_outside((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, width, height):
            yield f"{IMAGES} row {row}: the bone box {_outside(path, width, height)}"


def fracture_errors(
    fractures: pd.DataFrame, images: pd.DataFrame, sizes: pd.DataFrame
) -> Iterator[str]:
    listed, healthy = set(images.path), set(images.path[images.fractured == 0])
    boxes = fractures.dropna().join(sizes, on="path")
    for row, path, cx, cy, w, h, _, width, height in boxes.itertuples():
        where = f"{FRACTURES} row {row}"
        if path not in listed:
            yield f"{where}: {path} is not in {IMAGES}. Add it there, or correct the path."
        if path in healthy:
            yield f"{where}: {path} has a box, but fractured is 0. Correct one of the two."
        if w <= 0 or h <= 0:
            yield f"{where}: the box is empty. It needs w > 0 and h > 0."
        elif is_outside(cx, cy, min(w, h), min(w, h), width, height):
            yield f"{where}: the box {_outside(path, width, height)}"


def is_outside(cx: float, cy: float, w: float, h: float, width: float, height: float) -> bool:
    """A box may overhang, as a wrist at the edge does. False where the size is unknown (NaN)."""
    return cx < 0 or cy < 0 or cx > width or cy > height or w > width or h > height


def _outside(path: str, width: float, height: float) -> str:
    return f"lies outside {path} ({width:.0f}×{height:.0f}). Give it in that image's pixels."


def _groups_of_repeats(images: pd.DataFrame, columns: list[str]) -> Iterator[tuple]:
    return iter(images[images.duplicated(columns, keep=False)].groupby(columns))


def _groups_that_disagree(images: pd.DataFrame, key: str, column: str) -> Iterator[tuple]:
    return iter(images[images.groupby(key)[column].transform("nunique") > 1].groupby(key))


def _at(rows: pd.DataFrame) -> str:
    return f"{IMAGES} row{'s' * (len(rows) > 1)} {', '.join(map(str, rows.index))}"
