"""The cells of images.csv and fractures.csv, from text to values."""

import math
import posixpath
import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.errors import InputError
from datamodules.sheets import read_sheet

IMAGES, FRACTURES = "images.csv", "fractures.csv"


class View(StrEnum):
    AP = "AP"
    LA = "LA"


_VIEWS = {"ap": "AP", "pa": "AP", "frontal": "AP", "la": "LA", "lat": "LA", "lateral": "LA"}
_SIDES = {"": "", "l": "L", "left": "L", "r": "R", "right": "R"}
_FLAGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "yes", "y", "true"], 1),
    **dict.fromkeys(["0", "0.0", "0,0", "no", "n", "false"], 0),
}
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
Parser = Callable[[str], Any]


def read_images(root: Path, faults: list[str]) -> pd.DataFrame:
    """A row per radiograph. A cell that does not parse is missing, and adds to `faults`."""
    required: dict[str, Parser] = {
        "study": _name,
        "patient": _name,
        "view": _one_of(_VIEWS, "AP or LA"),
        "path": _path,
        "fractured": _one_of(_FLAGS, "1 or 0"),
    }
    optional: dict[str, Parser] = {
        **dict.fromkeys(UPRIGHT_COLUMNS, _or_blank(_number)),
        "fold": _or_blank(_fold),
        "side": _one_of(_SIDES, "L or R"),
    }
    images = _read_table(root / IMAGES, required, optional, faults)
    return images.astype(dict.fromkeys([*UPRIGHT_COLUMNS, "fold", "fractured"], float))


def read_fractures(root: Path, faults: list[str]) -> pd.DataFrame:
    """A row per box. A cohort with study labels alone may leave the file out."""
    required: dict[str, Parser] = {"path": _path, **dict.fromkeys(ROTATED_COLUMNS, _number)}
    fractures = pd.DataFrame(columns=list(required))
    if (root / FRACTURES).exists():
        try:
            fractures = _read_table(root / FRACTURES, required, {}, faults)[list(required)]
        except InputError as error:
            faults.append(str(error))
    elif others := [path.name for path in root.iterdir() if path.name.lower() == FRACTURES]:
        faults.append(f"{others[0]}: rename it to {FRACTURES}.")
    return fractures.astype(dict.fromkeys(ROTATED_COLUMNS, float))


def subgroup_columns(images: pd.DataFrame) -> list[str]:
    fixed = {"study", "patient", "view", "path", "fractured", "fold", *UPRIGHT_COLUMNS}
    return [column for column in images if column not in fixed]


def _read_table(
    path: Path, required: Mapping[str, Parser], optional: Mapping[str, Parser], faults: list[str]
) -> pd.DataFrame:
    table = read_sheet(path, list(required))
    table = table.assign(**{column: "" for column in optional if column not in table})
    for column, parse in {**required, **optional}.items():
        values = []
        for row, cell in table[column].items():
            try:
                values.append(parse(cell))
            except ValueError as error:
                values.append(None)
                found = repr(cell) if cell else "empty"
                faults.append(f"{path.name} row {row}: {column} is {found}. {error}.")
        table[column] = pd.Series(values, index=table.index, dtype=object)
    return table


def _name(cell: str) -> str:
    if not cell:
        raise ValueError("Fill it in")
    return cell


def _path(cell: str) -> str:
    return posixpath.normpath(_name(cell).replace("\\", "/"))


def _number(cell: str) -> float:
    if re.fullmatch(r"[1-9],\d{3}", cell):
        raise ValueError("Its comma could mark thousands or decimals: write it with a point")
    try:
        number = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("Write a number")
    return number


def _fold(cell: str) -> float:
    number = _number(cell)
    if number < 0 or not number.is_integer():
        raise ValueError("Write a whole number, 0 or more")
    return number


def _or_blank(parse: Parser) -> Parser:
    return lambda cell: None if cell.lower() in _BLANKS else parse(cell)


def _one_of(spellings: Mapping[str, Any], expected: str) -> Parser:
    def parse(cell: str) -> Any:
        if cell.lower() not in spellings:
            raise ValueError(f"Write {expected}")
        return spellings[cell.lower()]

    return parse
