"""The tables that describe each system on its own."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from experiments.reporting.tables import Spread, Table
from experiments.results.pooling import FALSE_BOXES, PooledRun, Systems
from lightning_modules.evaluation.matching import match_bones, match_every_box, match_fractures
from lightning_modules.evaluation.metrics import (
    bone_figures,
    box_figures,
    by_view,
    screening_figures,
    study_figures,
)
from lightning_modules.evaluation.statistics import Estimate
from lightning_modules.evaluation.subgroups import subgroups

Runs = dict[str, PooledRun]  # by the system's name
Row = dict[str, Any]
_BRIEF = ("auc", "accuracy", "sensitivity", "specificity")
_STUDY = (*_BRIEF, "precision", "f1")
_BOXES = ("accuracy", "recall", "precision", "iou")


def study_row(run: PooledRun, studies: pd.DataFrame, figures: tuple[str, ...] = _BRIEF) -> Row:
    draws = run.draws if studies is run.studies else run.bootstrap.draws(studies, study_figures)
    return {
        "studies": len(studies),
        "not_assessed": int(studies.p_fracture.isna().sum()),
        **{figure: Estimate.of(draws[figure]) for figure in figures},
    }


def study_tables(runs: Runs, prevalence: float) -> Iterator[Table]:
    yield Table(
        "studies",
        "Studies, pooled out of fold",
        "Each study is decided by its own fold's threshold. One that was not assessed counts as a "
        "wrong decision, and takes the worst rank in AUC and an error of 1 in the Brier score.",
        [
            {"system": n, **study_row(run, run.studies, (*_STUDY, "brier"))}
            for n, run in runs.items()
        ],
    )
    yield Table(
        "studies_by_fold",
        "Studies, as fold means",
        "The mean and the standard deviation over the folds.",
        [{"system": name, **_fold_means(run, _STUDY, "study")} for name, run in runs.items()],
    )
    screening = partial(screening_figures, prevalence=prevalence)
    yield Table(
        "screening",
        "Operating points",
        "Sensitivities are read off the pooled ROC curve, so they flatter a threshold set in "
        "advance. Predictive values are for the stored thresholds, at a prevalence of "
        f"{prevalence:g}.",
        [
            {"system": n, **run.bootstrap.estimates(run.studies, screening)}
            for n, run in runs.items()
        ],
    )
    yield Table(
        "crops",
        "What stage 1 costs",
        "“True crops” hands the same model the labelled bone boxes.",
        [
            {"system": name, "input": label, **study_row(run, studies)}
            for name, run in runs.items()
            for label, studies in (
                ("predicted crops", run.studies),
                ("assessed only", run.studies.dropna(subset="p_fracture")),
                ("true crops", run.truth.labelled(run.true_crops)),
            )
        ],
    )
    yield Table(
        "not_assessed",
        "Studies not assessed",
        "All of them count against their system in the other tables.",
        [
            {"system": name, "reason": reason, "studies": len(rows), "fractured": int(rows.sum())}
            for name, run in runs.items()
            for reason, rows in run.studies[run.studies.p_fracture.isna()]
            .groupby("reason")
            .fractured
        ],
    )


def seed_table(systems: Systems) -> Table:
    rows = [
        {
            "system": name,
            "seeds": " ".join(str(run.first.config["seed"]) for run in alike),
            **{key: Spread.of([run.metrics["study"][key] for run in alike]) for key in _BRIEF},
        }
        for name, seeds in systems.items()
        if len(alike := [run for run in seeds if run.folds == seeds[0].folds]) > 1
    ]
    note = (
        "The mean and the standard deviation of the pooled figures, over the seeds that have the "
        "same folds. Everything else on this page is of each system's lowest seed."
    )
    return Table("seeds", "Spread over seeds", note, rows)


def box_tables(runs: Runs) -> Iterator[Table]:
    bones, bones_by_fold, boxes, boxes_by_fold, every_box = [], [], [], [], []
    for name, run in runs.items():
        hit_iou = run.first.config["hit_iou"]
        for view, rows in by_view(match_bones(run.decided, run.truth)).items():
            if len(rows) and view != "both":
                head = {"system": name, "view": view}
                bones.append(head | run.bootstrap.estimates(rows, bone_figures))
                bones_by_fold.append(head | _fold_means(run, ("recall", "iou"), "stage1", view))
        if not (run.every_box.boxes.kind == "fracture").any():
            continue
        for view, rows in by_view(match_fractures(run.decided, run.truth)).items():
            if len(rows) and view in run.views:
                head, measure = (
                    {"system": name, "view": view},
                    partial(box_figures, hit_iou=hit_iou),
                )
                boxes.append(head | run.bootstrap.estimates(rows, measure))
                boxes_by_fold.append(head | _fold_means(run, _BOXES, "boxes", view))
        at_half = match_every_box(run.every_box, run.truth, 0.5, run.views)
        recall = f"recall at {FALSE_BOXES} false boxes per picture"
        every_box.append(
            {
                "system": name,
                "AP50": at_half.average_precision(),
                recall: Estimate.of(run.box_recall),
            }
        )
    top_box = (
        "Each picture is judged by its top passing box. A misplaced box is a miss and a false "
        "alarm. IoU is the mean over hits."
    )
    found = "A bone is found from IoU 0.5 on. One that is not found counts with IoU 0."
    means = "The mean and the standard deviation over the folds."
    yield Table("boxes", "Fracture boxes, pooled out of fold", top_box, boxes)
    yield Table("boxes_by_fold", "Fracture boxes, as fold means", means, boxes_by_fold)
    note = "Every box counts, also below the threshold, in the views that the system reads."
    yield Table("boxes_ranked", "Fracture boxes, at any threshold", note, every_box)
    yield Table("stage1", "Stage 1, pooled out of fold", found, _merge_equal(bones))
    yield Table("stage1_by_fold", "Stage 1, as fold means", means, _merge_equal(bones_by_fold))


def subgroup_tables(runs: Runs) -> Iterator[Table]:
    within, alone = [], []
    for name, run in runs.items():
        for column, values in subgroups(run.truth.images).reindex(run.studies.study).items():
            groups = run.studies.groupby(values.to_numpy())
            within += [
                {"subgroup": f"{column} = {value}", "system": name}
                | {"fractured": int(rows.fractured.sum())}
                | study_row(run, rows)
                for value, rows in groups
            ]
            by_share = run.studies.assign(p_fracture=groups.fractured.transform("mean"))
            shares = [f"{v}: {int(rows.sum())} of {len(rows)}" for v, rows in groups.fractured]
            auc = run.bootstrap.estimates(by_share, study_figures)["auc"]
            alone.append(
                {"system": name, "column": column, "auc": auc, "fractured": "; ".join(shares)}
            )
    yield Table(
        "shortcuts",
        "Each column alone",
        "The AUC of ranking studies by the share of fractures in their group, in these same "
        "studies. Well above 0.5, a model can lean on that column in place of the bone.",
        _merge_equal(alone),
    )
    note = "From the cohort's further columns. Those with many numbers are cut into thirds."
    yield Table("subgroups", "Subgroups", note, sorted(within, key=lambda row: row["subgroup"]))


def member_tables(runs: Runs) -> Iterator[Table]:
    """The texture method's columns are named kind/row/classifier."""
    rows: dict[str, dict[tuple[str, str], Row]] = {"map": {}, "rule": {}}
    for name, run in runs.items():
        members = pd.concat([result.members for result in run.results.values()])
        for column in (column for column in members if column != "study"):
            kind, label, classifier = column.split("/")
            text = run.studies.study.map(members.set_index("study")[column])
            probability = pd.to_numeric(text, errors="coerce")
            decision = (probability >= 0.5).astype(float).mask(probability.isna())
            studies = run.studies.assign(p_fracture=probability, decision=decision)
            if kind == "map":  # a study that lacks the map's view is no failure of the map
                studies = studies[probability.notna() | run.studies.p_fracture.isna()]
            estimates = run.bootstrap.estimates(studies, study_figures)
            row = rows[kind].setdefault((name, label), {"system": name, kind: label})
            row |= {f"{classifier} {key}": estimates[key] for key in ("accuracy", "sensitivity")}
    note = "A study is called fractured from a probability of 0.5 on."
    for kind, of_kind in rows.items():
        title = f"Texture: {kind} × classifier"
        yield Table(f"texture_{kind}s", title, note, list(of_kind.values()))


def _fold_means(run: PooledRun, figures: tuple[str, ...], *keys: str) -> Row:
    parts = [result.metrics for result in run.results.values()]
    for key in keys:
        parts = [part[key] for part in parts]
    return {figure: Spread.of([part[figure] for part in parts]) for figure in figures}


def _merge_equal(rows: list[Row]) -> list[Row]:
    """Systems that share a localizer or a cohort have the same figures, which stand once."""
    merged: dict[str, Row] = {}
    for row in rows:
        first = merged.setdefault(repr({**row, "system": ""}), {**row, "system": []})
        first["system"].append(row["system"])
    everyone = {row["system"] for row in rows}
    return [
        {**row, "system": "all" if set(row["system"]) == everyone else ", ".join(row["system"])}
        for row in merged.values()
    ]
