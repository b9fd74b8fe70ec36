"""What a user asks of the report, and what that picks from each cohort's columns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from datamodules.cohort.tables import subgroup_columns
from datamodules.errors import InputError
from datamodules.storage.sheets import read_sheet
from lightning_modules.evaluation.columns import column_name, find_column
from lightning_modules.evaluation.readers import Reader
from lightning_modules.evaluation.subgroups import subgroups


@dataclass(frozen=True)
class ReportSettings:
    """conf/report.yaml explains each."""

    reference: str | None = None
    prevalence: Annotated[float, Field(gt=0, lt=1)] = 0.1
    tuned: bool = False
    readers: list[str] = field(default_factory=list)
    reader_cut: float | None = None
    subgroups: list[str] | None = None
    cuts: dict[str, Annotated[list[float], Field(min_length=1)]] = field(default_factory=dict)
    sheet: Path | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Columns:
    cells: pd.DataFrame  # `study`, `patient` and the further columns
    groups: pd.DataFrame  # by study
    readers: list[Reader]


def choose_columns(
    cohorts: dict[str, pd.DataFrame], settings: ReportSettings
) -> dict[str, Columns]:
    """For each cohort's images. A column that is asked for must be in one of them at least."""
    tables = _with_sheet(cohorts, settings.sheet)
    every = pd.concat([table[:0] for table in tables.values()])
    for setting in ("readers", "subgroups", "cuts"):
        for name in getattr(settings, setting) or []:
            find_column(every, name, setting)
    return {key: _columns(cells, settings) for key, cells in tables.items()}


def _columns(cells: pd.DataFrame, settings: ReportSettings) -> Columns:
    def present(names: list[str]) -> list[str]:
        return [column for column in dict.fromkeys(map(column_name, names)) if column in cells]

    readers = present(settings.readers)
    named = None if settings.subgroups is None else present(settings.subgroups)
    cuts = {name: points for name, points in settings.cuts.items() if present([name])}
    return Columns(
        cells,
        subgroups(cells, named, cuts, never=readers),
        [Reader.of(cells, name, settings.reader_cut) for name in readers],
    )


def _with_sheet(cohorts: dict[str, pd.DataFrame], path: Path | None) -> dict[str, pd.DataFrame]:
    """The sheet's columns take the place of the cohort's with the same name."""
    tables = {
        key: images[["study", "patient", *subgroup_columns(images)]]
        for key, images in cohorts.items()
    }
    if path is None:
        return tables
    sheet = read_sheet(path, ["study"])
    added = subgroup_columns(sheet)
    if not any(table.study.isin(sheet.study).any() for table in tables.values()):
        raise InputError(
            f"{path.name} names none of the cohort's studies. Spell its study column as in "
            "images.csv, with any leading zeros."
        )
    return {
        key: table.drop(columns=added, errors="ignore")
        .drop_duplicates()
        .merge(sheet[["study", *added]], how="left", on="study")
        for key, table in tables.items()
    }
