"""The columns of images.csv and fractures.csv."""

import unicodedata
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from datamodules.cohort.spellings import identifier_key, text_key, usual_spellings
from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.images.views import SIDES, view_cell
from datamodules.storage.cells import (
    Parser,
    filled,
    identifier,
    number,
    one_of,
    or_blank,
    parse_cells,
    posix_path,
    whole_number,
)
from datamodules.storage.sheets import read_sheet

IMAGES, FRACTURES = "images.csv", "fractures.csv"
VIEW_SOURCE = "view_source"

_FLAGS = {
    **dict.fromkeys(["1", "yes", "y", "true"], 1),
    **dict.fromkeys(["0", "no", "n", "false"], 0),
    "": None,
}
# Columns whose cells may be empty. "None" under `fractured` could mean healthy, so it is an error.
FACT_PARSERS: dict[str, Parser] = {
    "fractured": one_of(_FLAGS, "1 or 0, or nothing if it is not known"),
    **dict.fromkeys(UPRIGHT_COLUMNS, or_blank(number)),
    "fold": or_blank(whole_number),
    "side": one_of({**SIDES, "": ""}, "L or R"),
}


def parse_side(text: str) -> str:
    if text.lower() not in SIDES:
        raise InputError(f"side={text} is neither L nor R.")
    return SIDES[text.lower()]


def read_images(root: Path, errors: list[str]) -> pd.DataFrame:
    """A row per radiograph. A cell that does not parse is missing, and adds to `errors`."""
    if not (root / IMAGES).is_file():
        raise InputError(
            f"There is no {IMAGES}. data= must name the folder that holds {IMAGES}: "
            "python -m experiments.prepare makes one."
        )
    required: dict[str, Parser] = {
        "study": filled,
        "patient": lambda cell: identifier(filled(cell)),
        "view": view_cell,
        "path": _image_path(root),
    }
    sheet = read_sheet(root / IMAGES, [*required, "fractured"])
    images = parse_cells(sheet, IMAGES, required | FACT_PARSERS, errors)
    images = with_one_spelling(images)
    return images.astype(dict.fromkeys([*UPRIGHT_COLUMNS, "fold", "fractured"], float))


def read_fractures(root: Path, errors: list[str]) -> pd.DataFrame:
    """A row per box. A cohort with study labels alone may leave the file out."""
    required = {"path": _image_path(root), **dict.fromkeys(ROTATED_COLUMNS, number)}
    fractures = pd.DataFrame(columns=list(required))
    if (root / FRACTURES).exists():
        try:
            sheet = read_sheet(root / FRACTURES, list(required))
            fractures = parse_cells(sheet, FRACTURES, required, errors)[list(required)]
        except InputError as error:
            errors.append(str(error))
    elif others := [path.name for path in root.iterdir() if path.name.lower() == FRACTURES]:
        errors.append(f"{others[0]}: rename it to {FRACTURES}.")
    return fractures.astype(dict.fromkeys(ROTATED_COLUMNS, float))


def subgroup_columns(images: pd.DataFrame) -> list[str]:
    fixed = {"study", "patient", "view", "path", "fractured", "fold", VIEW_SOURCE, *UPRIGHT_COLUMNS}
    return [column for column in images if column not in fixed]


def with_one_spelling(images: pd.DataFrame) -> pd.DataFrame:
    """p1 and P1 are one patient, and Yes and yes one subgroup. A clean table stays as it is."""
    images = images.copy()
    images["patient"] = _respelt(images.patient, identifier_key)
    for column in subgroup_columns(images):
        images[column] = _respelt(images[column], text_key)
    if images.study.nunique() > images.study.dropna().map(text_key).nunique():
        for _, studies in images.groupby("patient").study:
            images.loc[studies.index, "study"] = _respelt(studies, text_key)
    return images


def _respelt(cells: pd.Series, key: Callable[[str], str]) -> pd.Series:
    usual = usual_spellings((cell for cell in cells if isinstance(cell, str)), key)
    return pd.Series([usual.get(cell, cell) for cell in cells], cells.index, dtype=cells.dtype)


def _image_path(root: Path) -> Parser:
    """macOS and Windows spell an accent with different code points, and Linux tells them apart."""

    def parse(cell: str) -> str:
        path = posix_path(cell)
        if path.isascii():
            return path
        forms = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
        return next((form for form in forms if (root / form).exists()), path)

    return parse
