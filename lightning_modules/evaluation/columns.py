"""A cohort's further columns, as the report's settings name them."""

import re

import pandas as pd

from datamodules.cohort.tables import subgroup_columns
from datamodules.errors import InputError

_MISSING = ("", "na", "n/a", "nan")


def column_name(name: str) -> str:
    """Letter case, spaces and hyphens do not count, as in a sheet's header."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def find_column(images: pd.DataFrame, name: str, setting: str) -> str:
    known, column = subgroup_columns(images), column_name(name)
    if column not in known:
        others = f"Its further columns are {', '.join(known)}" if known else "It has no further one"
        raise InputError(
            f"{setting}: the cohort has no column {name}. {others}. sheet= adds columns by study."
        )
    return column


def filled_cells(images: pd.DataFrame, column: str) -> pd.Series:
    """The distinct texts in each study's rows, by study. Blank ones are left out."""
    cells = pd.DataFrame({"study": images["study"], "text": images[column].astype("string")})
    cells = cells.assign(text=cells.text.fillna("").str.strip().astype(str)).drop_duplicates()
    return cells[~cells.text.str.lower().isin(_MISSING)].set_index("study").text


def as_numbers(texts: pd.Series) -> pd.Series:
    """NaN for text that is no number. A decimal comma is a point."""
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)
    return numbers.mask(numbers.abs() == float("inf"))
