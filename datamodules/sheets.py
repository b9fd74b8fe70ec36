"""CSV files as people save them, read as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from datamodules.errors import InputError

MAX_SHEET_MEGABYTES = 50
_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 50


def read_sheet(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Return stripped text cells under lower-case column names, indexed by row number.

    The header is the first line that names the required columns. Empty rows are dropped.
    """
    lines = io.StringIO(_read_text(path)).readlines()
    try:
        start, separator = _find_header(path, lines, required)
        header, *records = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"{path.name}: {error}. Save it again as CSV.") from None
    names = [_column_name(cell) for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path.name}: the column {repeated[0]} stands twice. Remove one.")

    rows, overlong = {}, []
    for number, record in enumerate(records, start=start + 2):
        cells = [cell.strip() for cell in record]
        if any(cells[len(names) :]):
            overlong.append(str(number))
        elif any(cells):
            rows[number] = (cells + [""] * len(names))[: len(names)]
    if overlong:
        raise InputError(
            f"{path.name} row {', '.join(overlong)}: more cells than the header has. "
            f"Put quotes round cells that hold {separator!r}."
        )
    sheet = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)
    return sheet[[name for name in names if name]]


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SHEET_MEGABYTES * 1e6:
            raise InputError(f"{path.name} is over {MAX_SHEET_MEGABYTES} MB. Split the cohort.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(
            f"{path.name} cannot be read ({error.strerror}). "
            "data= must name the folder that holds images.csv."
        ) from None


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str]:
    fewest_missing = list(required)
    for index, line in enumerate(lines[:_MAX_LINES_ABOVE_HEADER]):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = {_column_name(cell) for cell in cells}
            missing = [name for name in required if name not in names]
            if not missing:
                return index, separator
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f"{path.name}: no column {', '.join(fewest_missing)}. "
        f"Its header needs {', '.join(required)}."
    )
