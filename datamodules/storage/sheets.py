"""Tables as people save them, read as text, and written so that text stays text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import InputError
from datamodules.storage.workbooks import read_tabs

MAX_SHEET_MEGABYTES = 50
_SEPARATORS = ",;\t|"
_MAX_ROWS_ABOVE_HEADER = 50
# A spreadsheet would run these as formulas. An apostrophe before them says that they are text.
_FORMULA = r"(?=[=+\-@\t\r'])"

Required = Sequence[str | tuple[str, ...]]  # a tuple asks for any one of its columns


class MissingColumnError(InputError):
    pass


def read_sheet(path: Path, required: Required, aliases: Mapping[str, str] = {}) -> pd.DataFrame:
    """Return stripped text cells under lower-case column names, indexed by row number.

    The header is the first row that names the required columns. Empty rows are dropped.
    """

    def names_in(row: Iterable[str]) -> list[str]:
        names = (re.sub(r"[\s-]+", "_", _text(cell).lower()) for cell in row)
        return [aliases.get(column_key(name), name) for name in names]

    try:
        if path.stat().st_size > MAX_SHEET_MEGABYTES * 1e6:
            raise InputError(f"{path.name} is over {MAX_SHEET_MEGABYTES} MB. Split the cohort.")
        read = _read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_csv
        start, (header, *records) = read(path, lambda row: _missing(required, names_in(row)))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    names = names_in(header)
    if missing := _missing(required, names):
        raise MissingColumnError(
            f"{path.name}: no column {', and no column '.join(missing)}. Add it to the header."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path.name}: the column {repeated[0]} stands twice. Remove one.")

    rows, overlong = {}, []
    for number, record in enumerate(records, start=start + 2):
        cells = [_text(cell) for cell in record]
        if any(cells[len(names) :]):
            overlong.append(str(number))
        elif any(cells) and not _repeats(cells, header):
            rows[number] = (cells + [""] * len(names))[: len(names)]
    if overlong:
        raise InputError(
            f"{path.name} row {', '.join(overlong)}: more cells than the header has. "
            "Name each column, and put quotes around cells that hold the separator."
        )
    sheet = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)
    return sheet[[name for name in names if name]]


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name).lower())


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    def guarded(cell: Any) -> Any:
        return re.sub(f"^{_FORMULA}", "'", cell) if isinstance(cell, str) else cell

    texts = table.select_dtypes(exclude="number").map(guarded)
    table = pd.concat([table.drop(columns=texts.columns), texts], axis=1)[table.columns]
    table.to_csv(path, index=False, header=[guarded(column) for column in table])


def _text(cell: str) -> str:
    cell = cell.strip()
    return re.sub(f"^'{_FORMULA}", "", cell) if cell.startswith("'") else cell


def _repeats(cells: list[str], header: list[str]) -> bool:
    """As where two tables were pasted together, or the header's cells span two rows."""
    same = [cell == _text(name) for cell, name in zip(cells, header, strict=False) if cell]
    return len(same) > 1 and all(same)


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
        return start, _records(path, lines, start, separator)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{path.name}: {error}. Save it again as CSV.") from None


def _records(path: Path, lines: list[str], start: int, separator: str) -> list[list[str]]:
    """A cell in quotes may span lines, but one that takes in whole rows has a stray quote."""
    # The reader ends an open cell silently at the end of the file. An added line shows that.
    body = [*lines[start:-1], lines[-1].rstrip("\n") + "\n", "\n"]
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    records: list[list[str]] = []
    first = 0
    with suppress(csv.Error):  # the cell grew too long
        for record in reader:
            spanned = body[first : reader.line_num]
            rows = sum(
                line.count(separator) >= len((records or [record])[0]) - 1 for line in spanned
            )
            if len(spanned) > 1 and (rows > 1 or reader.line_num == len(body)):
                break
            records.append(record)
            first = reader.line_num
    if first < len(body):
        raise InputError(
            f'{path.name} line {start + first + 1}: a cell opens a quote (") that is not closed in '
            "its row, and would swallow the rows below. Close it, or remove it."
        )
    return records


def _read_workbook(path: Path, lacks: Lacks) -> tuple[int, list[list[str]]]:
    tabs = read_tabs(path)
    lacking, start, title = min(
        (len(lacks(row)), start, title)
        for title, rows in tabs.items()
        for start, row in enumerate(rows[:_MAX_ROWS_ABOVE_HEADER])
    )
    fitting = [t for t, rows in tabs.items() if not all(map(lacks, rows[:_MAX_ROWS_ABOVE_HEADER]))]
    if not lacking and len(fitting) > 1:
        raise InputError(f"{path.name}: the tabs {', '.join(fitting)} all fit. Keep one of them.")
    return start, tabs[title][start:]
