"""An Excel workbook's cells, as the text that Excel shows."""

import re
import warnings
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from datamodules.errors import InputError

MAX_WORKBOOK_ROWS = 200_000


def read_tabs(path: Path) -> dict[str, list[list[str]]]:
    """Each tab's rows, by its title."""
    import openpyxl  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return {tab.title: _rows_of(path, tab) for tab in book.worksheets}
    except (InputError, OSError):
        raise
    except Exception as error:  # the zip and XML readers share no base class
        raise InputError(f"{path.name} is damaged ({error}). Save it again as .xlsx.") from None


def _rows_of(path: Path, tab: Any) -> list[list[str]]:
    tab.reset_dimensions()  # other programs state them wrongly
    rows = []
    for number, row in enumerate(tab.iter_rows()):
        if number < MAX_WORKBOOK_ROWS:
            rows.append([_as_shown(cell) for cell in row])
        elif any(cell.value is not None for cell in row):
            raise InputError(f"{path.name} has over {MAX_WORKBOOK_ROWS:,} rows. Split the cohort.")
    _fill_merged_cells(tab, rows)
    return rows or [[]]


def _fill_merged_cells(tab: Any, rows: list[list[str]]) -> None:
    """A cell that spans rows holds for each of them. The file has its value in the first only."""
    from openpyxl.utils.cell import coordinate_to_tuple

    with tab._get_source() as source:  # the streaming reader does not offer the ranges
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                corners = [coordinate_to_tuple(cell) for cell in element.attrib["ref"].split(":")]
                (top, column), bottom = corners[0], corners[-1][0]
                spanned = rows[top - 1 : bottom]
                for row in spanned:
                    row += [""] * (column - len(row))
                    row[column - 1] = spanned[0][column - 1]
            element.clear()


def _as_shown(cell: Any) -> str:
    """The number 123 in the format 00000 is the name 00123."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        zeros = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return "" if value is None else str(value)
