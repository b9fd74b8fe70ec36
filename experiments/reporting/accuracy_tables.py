"""The tables of each system's answers for whole studies."""

from collections.abc import Iterator

import pandas as pd

from experiments.reporting.tables import Row, Spread, Table
from experiments.results.pooling import PooledRun, Systems
from lightning_modules.evaluation.estimates import (
    predictive_values,
    sensitivity_at,
    study_estimates,
)
from lightning_modules.evaluation.metrics import study_counts
from lightning_modules.evaluation.reliability import calibration_line

Runs = dict[str, PooledRun]  # by the system's name
COUNTS = ("patients", "studies", "fractured", "tp", "fp", "fn", "tn")
MAIN = ("auc", "sensitivity", "specificity")
FOLD_MEANS = "The mean and the standard deviation over the folds."


def study_row(studies: pd.DataFrame) -> Row:
    counts = {"patients": studies.patient.nunique(), **study_counts(studies)}
    return counts | study_estimates(studies)


def main_table(runs: Runs) -> Table:
    note = (
        "Brackets hold 95% intervals. A study that was not assessed counts as a wrong decision "
        "(FN or FP), and takes the worst rank in AUC."
    )
    rows = [{"system": name, **study_row(run.studies)} for name, run in runs.items()]
    return Table("studies", "Test results", note, rows, ("system", *COUNTS, "not_assessed", *MAIN))


def screening_table(runs: Runs, prevalence: float) -> Table:
    rows = []
    for name, run in runs.items():
        weights = run.weights(run.studies)
        rows.append(
            {"system": name}
            | {metric: run.estimates[metric] for metric in ("accuracy", "precision", "f1")}
            | predictive_values(run.studies, prevalence)
            | {
                f"sensitivity_at_{percent}": sensitivity_at(run.studies, weights, percent / 100)
                for percent in (90, 95)
            }
        )
    note = (
        f"PPV and NPV are for a prevalence of {prevalence:g}. The last two columns are read off "
        "the ROC curve, so they are optimistic for a threshold set in advance."
    )
    return Table("screening", "Operating points", note, rows)


def calibration_table(runs: Runs) -> Table:
    note = (
        "A slope of 1 and an intercept of 0 are ideal. Below 1, probabilities are too extreme; "
        "below 0, too high. Both are of the assessed studies. In the Brier score, a study that was "
        "not assessed has an error of 1."
    )
    rows = [
        {"system": name, "assessed": int(run.studies.p_fracture.notna().sum())}
        | calibration_line(run.studies)
        | {"brier": run.estimates["brier"]}
        for name, run in runs.items()
    ]
    return Table("calibration", "Calibration", note, rows)


def crop_table(runs: Runs) -> Table:
    rows = [
        {"system": name, "input": label, **study_row(studies)}
        for name, run in runs.items()
        for label, studies in (
            ("predicted crops", run.studies),
            ("assessed only", run.studies.dropna(subset="p_fracture")),
            ("ground-truth crops", run.with_patients(run.truth.labelled(run.true_crops))),
        )
        if len(studies)
    ]
    note = "“Ground-truth crops” hands the same model the labelled bone boxes."
    return Table("crops", "What stage 1 costs", note, rows, ("system", "input", *COUNTS, *MAIN))


def not_assessed_table(runs: Runs) -> Table:
    rows = [
        {"system": name, "reason": reason, "studies": len(labels), "fractured": int(labels.sum())}
        for name, run in runs.items()
        for reason, labels in run.studies[run.studies.p_fracture.isna()].groupby("reason").fractured
    ]
    note = "All of them count against their system in the other tables."
    return Table("not_assessed", "Studies not assessed", note, rows)


def fold_table(runs: Runs) -> Table:
    metrics = (*MAIN, "accuracy", "precision", "f1")
    rows = [
        {"system": name, **fold_means(run, metrics, "study")}
        for name, run in runs.items()
        if not run.external
    ]
    return Table("studies_by_fold", "Studies, as fold means", FOLD_MEANS, rows)


def seed_table(systems: Systems) -> Table:
    rows = []
    for name, seeds in systems.items():
        tested = [run.tested for run in seeds if run.tested]
        if len(alike := [run for run in tested if run.folds == tested[0].folds]) > 1:
            rows.append(
                {"system": name, "seeds": " ".join(str(run.seed) for run in alike)}
                | {
                    metric: Spread.of([run.estimates[metric].value for run in alike])
                    for metric in (*MAIN, "accuracy")
                }
            )
    note = (
        "The mean and the standard deviation of the pooled metrics, over the seeds that have the "
        "same folds. Everything else on this page is of each system's lowest seed."
    )
    return Table("seeds", "Spread over seeds", note, rows)


def member_tables(runs: Runs) -> Iterator[Table]:
    """The texture method's columns are named kind/row/classifier."""
    rows: dict[str, dict[tuple[str, str], Row]] = {"map": {}, "rule": {}}
    for name, run in runs.items():
        if any(len(result.members.columns) < 2 for result in run.results.values()):
            continue
        members = pd.concat([result.members for result in run.results.values()])
        for column in (column for column in members if column.partition("/")[0] in rows):
            kind, label, classifier = column.split("/")
            text = run.studies.study.map(members.set_index("study")[column])
            probability = pd.to_numeric(text, errors="coerce")
            decision = (probability >= 0.5).astype(float).mask(probability.isna())
            studies = run.studies.assign(p_fracture=probability, decision=decision)
            if kind == "map":  # a study that lacks the map's view is no failure of the map
                studies = studies[probability.notna() | run.studies.p_fracture.isna()]
            estimates = study_estimates(studies)
            row = rows[kind].setdefault((name, label), {"system": name, kind: label})
            row |= {f"{classifier} {key}": estimates[key] for key in ("accuracy", "sensitivity")}
    note = "A study is called fractured from a probability of 0.5 on."
    for kind, of_kind in rows.items():
        title = f"Texture: {kind} × classifier"
        yield Table(f"texture_{kind}s", title, note, list(of_kind.values()))


def fold_means(run: PooledRun, metrics: tuple[str, ...], *keys: str) -> Row:
    """`keys` lead to the metrics in a fold's metrics.json. A fold may lack a view."""
    parts = [result.metrics for result in run.results.values()]
    for key in keys:
        parts = [part[key] for part in parts if key in part]
    return {metric: Spread.of([part[metric] for part in parts]) for metric in metrics}
