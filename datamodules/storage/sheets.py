"""Tables as people save them, read as text, and written so that text stays text."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import InputError

MAX_SHEET_MEGABYTES = 50
MAX_WORKBOOK_ROWS = 200_000
_SEPARATORS = ",;\t|"
_MAX_ROWS_ABOVE_HEADER = 50
# A spreadsheet would run these as formulas. An apostrophe before them says that they are text.
_FORMULA = r"(?=[=+\-@\t\r'])"

Required = Sequence[str | tuple[str, ...]]  # a tuple asks for any one of its columns


def read_sheet(path: Path, required: Required, aliases: Mapping[str, str] = {}) -> pd.DataFrame:
    """Return stripped text cells under lower-case column names, indexed by row number.

    The header is the first row that names the required columns. Empty rows are dropped.
    """

    def names_in(row: Iterable[str]) -> list[str]:
        names = (re.sub(r"[\s-]+", "_", _text(cell).lower()) for cell in row)
        return [aliases.get(name.replace("_", ""), name) for name in names]

    try:
        if path.stat().st_size > MAX_SHEET_MEGABYTES * 1e6:
            raise InputError(f"{path.name} is over {MAX_SHEET_MEGABYTES} MB. Split the cohort.")
        read = _read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_csv
        start, (header, *records) = read(path, lambda row: _missing(required, names_in(row)))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    names = names_in(header)
    if missing := _missing(required, names):
        raise InputError(
            f"{path.name}: no column {', '.join(missing)}. "
            f"Its header needs {', '.join(_missing(required, []))}."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path.name}: the column {repeated[0]} stands twice. Remove one.")

    rows, overlong = {}, []
    for number, record in enumerate(records, start=start + 2):
        cells = [_text(cell) for cell in record]
        if any(cells[len(names) :]):
            overlong.append(str(number))
        elif any(cells):
            rows[number] = (cells + [""] * len(names))[: len(names)]
    if overlong:
        raise InputError(
            f"{path.name} row {', '.join(overlong)}: more cells than the header has. "
            "Name each column, and put quotes around cells that hold the separator."
        )
    sheet = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)
    return sheet[[name for name in names if name]]


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    def guarded(cell: Any) -> Any:
        return re.sub(f"^{_FORMULA}", "'", cell) if isinstance(cell, str) else cell

    texts = table.select_dtypes(exclude="number").map(guarded)
    table = pd.concat([table.drop(columns=texts.columns), texts], axis=1)[table.columns]
    table.to_csv(path, index=False, header=[guarded(column) for column in table])


def _text(cell: str) -> str:
    cell = cell.strip()
    return re.sub(f"^'{_FORMULA}", "", cell) if cell.startswith("'") else cell


def _missing(required: Required, names: Sequence[str]) -> list[str]:
    choices = [(wanted,) if isinstance(wanted, str) else wanted for wanted in required]
    return [" or ".join(choice) for choice in choices if not set(choice) & set(names)]


# Each reader gives the index of the row that is most like the header, and the rows from there on.
Lacks = Callable[[Sequence[str]], list[str]]


def _read_csv(path: Path, lacks: Lacks) -> tuple[int, list[list[str]]]:
    def parse(lines: list[str], separator: str) -> list[list[str]]:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines() or ["\n"]
        starts = range(min(len(lines), _MAX_ROWS_ABOVE_HEADER))
        start, separator = min(
            ((start, separator) for start in starts for separator in _SEPARATORS),
            key=lambda guess: len(lacks(parse([lines[guess[0]]], guess[1])[0])),
        )
        return start, parse(lines[start:], separator)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{path.name}: {error}. Save it again as CSV.") from None


def _read_workbook(path: Path, lacks: Lacks) -> tuple[int, list[list[str]]]:
    import openpyxl  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            tabs = {tab.title: _rows_of(path, tab) for tab in book.worksheets}
    except (InputError, OSError):
        raise
    except Exception as error:  # the zip and XML readers share no base class
        raise InputError(f"{path.name} is damaged ({error}). Save it again as .xlsx.") from None
    lacking, start, title = min(
        (len(lacks(row)), start, title)
        for title, rows in tabs.items()
        for start, row in enumerate(rows[:_MAX_ROWS_ABOVE_HEADER])
    )
    fitting = [t for t, rows in tabs.items() if not all(map(lacks, rows[:_MAX_ROWS_ABOVE_HEADER]))]
    if not lacking and len(fitting) > 1:
        raise InputError(f"{path.name}: the tabs {', '.join(fitting)} all fit. Keep one of them.")
    return start, tabs[title][start:]


def _rows_of(path: Path, tab: Any) -> list[list[str]]:
    tab.reset_dimensions()  # other programs state them wrongly
    rows = []
    for number, row in enumerate(tab.iter_rows()):
        if number < MAX_WORKBOOK_ROWS:
            rows.append([_as_shown(cell) for cell in row])
        elif any(cell.value is not None for cell in row):
            raise InputError(f"{path.name} has over {MAX_WORKBOOK_ROWS:,} rows. Split the cohort.")
    return rows or [[]]


def _as_shown(cell: Any) -> str:
    """The number 123 in the format 00000 is the name 00123."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        zeros = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return "" if value is None else str(value)
