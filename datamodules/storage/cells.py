"""From a sheet's text cells to values. A parser's ValueError says what to write instead."""

import math
import posixpath
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

Parser = Callable[[str], Any]
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}


def parse_cells(
    sheet: pd.DataFrame, name: str, parsers: Mapping[str, Parser], errors: list[str]
) -> pd.DataFrame:
    """An absent column counts as empty. A cell that does not parse is None, and adds an error."""
    table = sheet.assign(**{column: "" for column in parsers if column not in sheet})
    for column, parse in parsers.items():
        values = []
        for row, cell in table[column].items():
            try:
                values.append(parse(cell))
            except ValueError as error:
                values.append(None)
                found = repr(cell) if cell else "empty"
                errors.append(f"{name} row {row}: {column} is {found}. {error}.")
        table[column] = pd.Series(values, index=table.index, dtype=object)
    return table


def filled(cell: str) -> str:
    if not cell:
        raise ValueError("Fill it in")
    return cell


def identifier(cell: str) -> str:
    """What a spreadsheet or a typist left in place of one would merge or split patients."""
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cell, re.I):
        raise ValueError("A spreadsheet rounded it: format the column as text, and enter it again")
    if re.fullmatch(r"[\W_]+|#[A-Z/0]+[!?]?|ditto|idem|(same )?as above", cell, re.I):
        raise ValueError("Write the name or the number itself")
    return cell


def posix_path(cell: str) -> str:
    return posixpath.normpath(filled(cell).replace("\\", "/"))


def number(cell: str) -> float:
    if re.fullmatch(r"[1-9],\d{3}", cell):
        raise ValueError("Its comma could mark thousands or decimals: write it with a point")
    try:
        value = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("Write a number")
    return value


def whole_number(cell: str) -> int:
    value = number(cell)
    if value < 0 or not value.is_integer():
        raise ValueError("Write a whole number, 0 or more")
    return int(value)


def or_blank(parse: Parser) -> Parser:
    return lambda cell: None if cell.lower() in _BLANKS else parse(cell)


def one_of(spellings: Mapping[str, Any], expected: str) -> Parser:
    def parse(cell: str) -> Any:
        key = unicodedata.normalize("NFKC", cell).lower()
        if re.fullmatch(r"\d([.,]0*)?(e[-+]?0+)?", key) and key[0] in spellings:  # 1.00, 1E+00
            key = key[0]
        if key not in spellings:
            raise ValueError(f"Write {expected}")
        return spellings[key]

    return parse
