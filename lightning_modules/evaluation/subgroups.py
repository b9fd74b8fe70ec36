"""The groups of studies that a cohort's further columns make."""

import pandas as pd

from datamodules.cohort.tables import subgroup_columns

MAX_SUBGROUPS = 8
_NUMBER_GROUPS = 3
BLANK = "(blank)"


def subgroups(images: pd.DataFrame) -> pd.DataFrame:
    """Text by study, for each column with 2 to 8 values, and for numbers cut into thirds."""
    columns = {}
    for column in subgroup_columns(images):
        cells = images[["study", column]].fillna("").astype(str)
        filled = cells[cells[column] != ""].drop_duplicates().sort_values(column)
        joined = (filled[column] + " / ").groupby(filled.study).sum().str.removesuffix(" / ")
        numbers = pd.to_numeric(joined.str.replace(",", "."), errors="coerce")
        if joined.nunique() > MAX_SUBGROUPS and numbers.notna().all():
            thirds = numbers.groupby(pd.qcut(numbers, _NUMBER_GROUPS, False, duplicates="drop"))
            low, high = (thirds.transform(end).map("{:g}".format) for end in ("min", "max"))
            joined = low + " to " + high
        values = joined.reindex(images.study.unique()).fillna(BLANK)
        if values.nunique() > 1 and joined.nunique() <= MAX_SUBGROUPS:
            columns[column] = values
    return pd.DataFrame(columns, index=images.study.unique())
