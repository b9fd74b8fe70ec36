"""The groups of studies that a cohort's further columns make. No group names a patient."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from datamodules.cohort.tables import subgroup_columns
from datamodules.errors import InputError
from lightning_modules.evaluation.columns import as_numbers, filled_cells, find_column

MAX_SUBGROUPS = 8
BLANK, OTHER = "(blank)", "(other)"
# A column with one of these words in its name is no subgroup unless it is asked for.
_PRIVATE_NAME = re.compile(
    r"(?<![a-z])(p?id|uid|mrn|nhs|ssn|no|nr|num|record|chart|zip|dob|day|month|year|time|dr|rad"
    r"|read|calls?|notes?|comments?)(?![a-z])|(patient|study|case|subject|visit|exam)id|accession"
    r"|identifier|number|name|birth|(?<!candi)date|postcode|address|phone|reader|reading|rater"
    r"|radiologist|resident|observer|doctor|physician|clinician|surgeon"
    r"|consultant|attending|junior|senior|trainee|expert"
)
_PRIVATE_VALUE = re.compile(r"(?<![\d.,])\d{4,}|\d+[-/.]\w+[-/.]\d+|\d:\d\d")  # numbers, dates
_AGE = re.compile(r"(?<![a-z])age(?![a-z])")


def subgroups(
    images: pd.DataFrame,
    columns: Sequence[str] | None = None,
    cuts: Mapping[str, Sequence[float]] = {},
    never: Collection[str] = (),
) -> pd.DataFrame:
    """Each study's group in each column, as ordered categories.

    Without `columns`: those that look like neither an identifier, a date nor a reader's calls,
    less `never`. A column with `cuts` is always one.
    """
    patients = images.groupby("study").patient.first()
    cuts = {find_column(images, name, "cuts"): points for name, points in cuts.items()}
    named = [*(find_column(images, name, "subgroups") for name in columns or []), *cuts]
    offered = [] if columns is not None else subgroup_columns(images)
    groups = {}
    for column in dict.fromkeys([*offered, *named]):
        texts = study_texts(images, column)
        if column in named or (column not in never and _suits(column, texts, patients)):
            values = _grouped(column, texts, patients, cuts.get(column))
            values = values.cat.add_categories(sorted({BLANK} - set(values.cat.categories)))
            values = values.reindex(patients.index).fillna(BLANK).cat.remove_unused_categories()
            if column in named or values.nunique() > 1:
                groups[column] = values
    return pd.DataFrame(groups, index=patients.index)


def study_texts(images: pd.DataFrame, column: str) -> pd.Series:
    """One text for each study that has any. `Yes` and `yes` take the commoner spelling."""
    cells = filled_cells(images, column)
    spellings = cells.value_counts().sort_index().sort_values(kind="stable").index
    cells = cells.str.casefold().map({text.casefold(): text for text in spellings}).astype(str)
    cells = cells.reset_index().drop_duplicates().sort_values("text")
    return (cells.text + " / ").groupby(cells.study).sum().astype(str).str.removesuffix(" / ")


def is_measurement(texts: pd.Series) -> bool:
    return texts.nunique() > MAX_SUBGROUPS and bool(as_numbers(texts).notna().all())


def _suits(column: str, texts: pd.Series, patients: pd.Series) -> bool:
    if texts.empty or texts.str.contains(_PRIVATE_VALUE).any():
        return False
    if _AGE.search(column):
        return texts.nunique() <= MAX_SUBGROUPS or is_measurement(texts)
    if _PRIVATE_NAME.search(column):
        return False
    # An identifier has about as many values as there are patients.
    shared = texts.nunique() <= 0.75 * patients[texts.index].nunique()
    if is_measurement(texts):
        return shared or bool((as_numbers(texts) % 1 != 0).any())
    return shared and texts.nunique() <= MAX_SUBGROUPS


def _grouped(
    column: str, texts: pd.Series, patients: pd.Series, cuts: Sequence[float] | None
) -> pd.Series:
    if cuts is None and not is_measurement(texts):
        holders = patients[texts.index].groupby(texts).transform("nunique")
        personal = (holders < 2) & (texts.str.len() > 1)  # a 1 or an F names nobody
        return texts.mask(personal, OTHER).astype("category")
    numbers = as_numbers(texts)
    if numbers.isna().any():
        raise InputError(
            f"cuts: the column {column} holds “{texts[numbers.isna()].iloc[0]}”, which is no "
            "number. Name it under subgroups= alone."
        )
    if cuts is None:
        thirds = numbers.quantile([1 / 3, 2 / 3], interpolation="higher")
        cuts = [float(f"{third:.3g}") for third in thirds]
    points = sorted(set(cuts))
    labels = [
        f"under {points[0]:g}",
        *(f"{low:g} to under {high:g}" for low, high in pairwise(points)),
        f"{points[-1]:g} or more",
    ]
    return pd.cut(numbers, [-np.inf, *points, np.inf], right=False, labels=labels)
