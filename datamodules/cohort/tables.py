"""The columns of images.csv and fractures.csv."""

import unicodedata
from pathlib import Path

import pandas as pd

from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.storage.cells import (
    Parser,
    filled,
    number,
    one_of,
    or_blank,
    parse_cells,
    posix_path,
    whole_number,
)
from datamodules.storage.sheets import read_sheet

IMAGES, FRACTURES = "images.csv", "fractures.csv"


VIEWS = {"ap": "AP", "pa": "AP", "frontal": "AP", "la": "LA", "lat": "LA", "lateral": "LA"}
SIDES = {"l": "L", "left": "L", "lt": "L", "r": "R", "right": "R", "rt": "R"}
_FLAGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "1.00", "1,00", "yes", "y", "true"], 1),
    **dict.fromkeys(["0", "0.0", "0,0", "0.00", "0,00", "no", "n", "false"], 0),
    "": None,
}
# Columns whose cells may be empty. "None" under `fractured` could mean healthy, so it is a fault.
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


def read_images(root: Path, faults: list[str]) -> pd.DataFrame:
    """A row per radiograph. A cell that does not parse is missing, and adds to `faults`."""
    if not (root / IMAGES).is_file():
        raise InputError(
            f"There is no {IMAGES}. data= must name the folder that holds {IMAGES}: "
            "python -m experiments.prepare makes one."
        )
    required: dict[str, Parser] = {
        "study": filled,
        "patient": filled,
        "view": one_of(VIEWS, "AP or LA"),
        "path": _picture_path(root),
    }
    sheet = read_sheet(root / IMAGES, [*required, "fractured"])
    images = parse_cells(sheet, IMAGES, required | FACT_PARSERS, faults)
    return images.astype(dict.fromkeys([*UPRIGHT_COLUMNS, "fold", "fractured"], float))


def read_fractures(root: Path, faults: list[str]) -> pd.DataFrame:
    """A row per box. A cohort with study labels alone may leave the file out."""
    required = {"path": _picture_path(root), **dict.fromkeys(ROTATED_COLUMNS, number)}
    fractures = pd.DataFrame(columns=list(required))
    if (root / FRACTURES).exists():
        try:
            sheet = read_sheet(root / FRACTURES, list(required))
            fractures = parse_cells(sheet, FRACTURES, required, faults)[list(required)]
        except InputError as error:
            faults.append(str(error))
    elif others := [path.name for path in root.iterdir() if path.name.lower() == FRACTURES]:
        faults.append(f"{others[0]}: rename it to {FRACTURES}.")
    return fractures.astype(dict.fromkeys(ROTATED_COLUMNS, float))


def subgroup_columns(images: pd.DataFrame) -> list[str]:
    fixed = {"study", "patient", "view", "path", "fractured", "fold", *UPRIGHT_COLUMNS}
    return [column for column in images if column not in fixed]


def _picture_path(root: Path) -> Parser:
    """macOS and Windows spell an accent with different code points, and Linux tells them apart."""

    def parse(cell: str) -> str:
        path = posix_path(cell)
        if path.isascii():
            return path
        forms = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
        return next((form for form in forms if (root / form).exists()), path)

    return parse
