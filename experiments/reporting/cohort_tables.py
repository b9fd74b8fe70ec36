"""The tables of who was studied, and of each system within subgroups."""

from collections.abc import Iterator

import pandas as pd

from experiments.reporting.accuracy_tables import COUNTS, MAIN, Runs, study_row
from experiments.reporting.settings import Columns
from experiments.reporting.tables import Row, Table, merge_equal
from experiments.results.pooling import PooledRun
from lightning_modules.evaluation.auc import auc_estimate
from lightning_modules.evaluation.columns import as_numbers
from lightning_modules.evaluation.subgroups import is_measurement, study_texts


def cohort_table(cohorts: Runs, columns: dict[str, Columns]) -> Table:
    """`cohorts` has one system for each."""
    rows = [
        ({"cohort of": name} if len(cohorts) > 1 else {}) | row
        for name, run in cohorts.items()
        for row in _characteristics(run, columns[run.cohort_hash])
    ]
    note = "The analysed studies. A patient with studies of both labels counts under both."
    return Table("cohort", "The cohort, by label", note, rows)


def subgroup_tables(runs: Runs, columns: dict[str, Columns]) -> tuple[Table, Table]:
    """Each system in each group, and each column as a predictor of its own."""
    within: dict[str, list[Row]] = {}
    alone = []
    for name, run in runs.items():
        studies = run.studies
        for column, values in columns[run.cohort_hash].groups.reindex(studies.study).items():
            groups = studies.groupby(values.array, observed=True)
            for value, rows in groups:
                label = f"{column} = {value}"
                row = {"subgroup": label, "system": name, **study_row(rows)}
                within.setdefault(label, []).append(row)
            shares = groups.fractured.transform("mean").to_numpy()
            auc = auc_estimate(
                studies.fractured.to_numpy() == 1, shares, studies.patient.to_numpy()
            )
            counts = [f"{v}: {int(rows.sum())} of {len(rows)}" for v, rows in groups.fractured]
            alone.append(
                {"system": name, "column": column, "auc": auc, "fractured": "; ".join(counts)}
            )
    chosen = "subgroups= picks the columns, and cuts= their cut points. No interval is corrected."
    shortcut = (
        "The AUC of ranking studies by the share of fractures in their group, in these same "
        "studies. Well above 0.5, a model can lean on that column in place of the bone."
    )
    every = [row for rows in within.values() for row in rows]
    return (
        Table("subgroups", "Subgroups", chosen, every, ("subgroup", "system", *COUNTS, *MAIN)),
        Table("shortcuts", "Each column alone", shortcut, merge_equal(alone)),
    )


def _characteristics(run: PooledRun, columns: Columns) -> Iterator[Row]:
    studies, images = run.studies, run.truth.images
    classes = {
        "all": studies,
        "fractured": studies[studies.fractured == 1],
        "not fractured": studies[studies.fractured == 0],
    }

    def shares(label: str, members: pd.Series | pd.Index) -> Row:
        cells = {}
        for name, rows in classes.items():
            inside = rows.study.isin(members)
            cells[name] = f"{inside.sum()} ({inside.mean():.0%})" if len(rows) else "0"
        return {"characteristic": label, **cells}

    for label, count in (
        ("patients", lambda rows: rows.patient.nunique()),
        ("studies", len),
        ("images", lambda rows: len(run.truth.images_of(rows))),
    ):
        yield {"characteristic": label, **{name: count(rows) for name, rows in classes.items()}}
    for view, with_view in images.groupby("view").study:
        yield shares(f"studies with the view {view}", with_view)
    for column, values in columns.groups.items():
        if is_measurement(texts := study_texts(columns.cells, column)):
            numbers = as_numbers(texts)
            yield {"characteristic": f"{column}, median (quartiles)"} | {
                name: _quartiles(numbers.reindex(rows.study)) for name, rows in classes.items()
            }
        for value in values.cat.categories:
            yield shares(f"{column} = {value}", values.index[values == value])


def _quartiles(numbers: pd.Series) -> str | None:
    if numbers.count() < 3:  # they would be single patients' values
        return None
    low, median, high = numbers.quantile([0.25, 0.5, 0.75])
    return f"{median:.3g} ({low:.3g}–{high:.3g})"
