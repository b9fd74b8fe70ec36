"""Finished runs' answers, combined fold by fold. Only validation predictions are fitted to."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.cohort.studies import Status
from datamodules.errors import InputError
from datamodules.images.image import View
from experiments.reporting.page import write_page
from experiments.results.folder import REPORT, FoldResult, write_result
from experiments.results.identity import essential
from experiments.results.pooling import PooledRun, read_runs
from lightning_modules.evaluation.calibration import calibrate_on
from lightning_modules.evaluation.curves import Roc
from lightning_modules.evaluation.metrics import evaluate, study_metrics
from lightning_modules.evaluation.rules import combine, rule_names
from lightning_modules.evaluation.tables import STUDY_COLUMNS, Predictions, Thresholds
from lightning_modules.evaluation.thresholds import HeldOut

AUTO = "auto"


def combine_runs(folders: list[Path], rule: str, out: Path) -> None:
    runs = [_one_run(folder) for folder in folders]
    if rule not in (rules := [AUTO, *rule_names(len(runs))]):
        raise InputError(f"rule={rule} must be one of {', '.join(rules)}.")
    for run in runs:
        if run.external or not run.tested or run.tested.folds != run.folds:
            raise InputError(
                f"{run.folder} is no run of tested folds. Run it again without test=false."
            )
    for run in runs:
        if obstacle := runs[0].obstacle_to_pairing(run):
            raise InputError(f"{runs[0].folder} and {run.folder} cannot be combined: {obstacle}.")
    for results in zip(*(run.results.values() for run in runs), strict=True):
        result = combine_fold(list(results), rule)
        folder = out / f"fold{result.fold}"
        folder.mkdir()
        write_result(result, folder)
        write_page(f"Fold {result.fold}", result.metrics, result.config, folder / REPORT)


def combine_fold(results: list[FoldResult], rule: str) -> FoldResult:
    """Boxes, and their threshold, are the first run's."""
    first, truth = results[0], results[0].truth
    prior = float(
        truth.images[truth.images.fold != first.fold].groupby("study").fractured.first().mean()
    )

    def combined(part: str, by: str) -> Predictions:
        return _combine([getattr(result, part) for result in results], by, prior)

    def merit(by: str) -> float:
        studies = truth.labelled(combined("validation", by)).dropna(subset="p_fracture")
        area = Roc(studies.fractured.to_numpy(), studies.p_fracture.to_numpy()).area()
        return float(np.nan_to_num(area))

    chosen = max(rule_names(len(results)), key=merit) if rule == AUTO else rule
    calibration = calibrate_on(combined("validation", chosen), truth)
    validation, test, true_crops = (
        combined(part, chosen).calibrated(calibration)
        for part in ("validation", "test", "true_crops")
    )
    cut = HeldOut.of(validation, truth).threshold(first.config.get("sensitivity"))
    thresholds, hit_iou = Thresholds(cut, first.thresholds.box), first.config["hit_iou"]
    views = first.metrics.get("views", tuple(View))
    metrics = {
        **first.metrics,
        "thresholds": asdict(thresholds),
        "validation": study_metrics(truth.labelled(validation.decided(thresholds))),
        **evaluate(test.decided(thresholds), true_crops.decided(thresholds), truth, hit_iou, views),
        "training": {"rule": chosen},
    }
    others = [essential({**result.config, "fold": None}) for result in results[1:]]
    config = {
        **first.config,
        "recipe": "+".join(result.config["recipe"] for result in results),
        "ablation": None,
        "sweep_folder": "",
        "combined": {"rule": rule, "with": others},
    }
    return FoldResult(config, metrics, truth, test, validation, true_crops)


def _one_run(folder: Path) -> PooledRun:
    runs = read_runs(folder)
    if len(runs) > 1:
        names = ", ".join(str(run.folder) for run in runs)
        raise InputError(f"{folder} holds several runs. Name one: {names}.")
    return runs[0]


def _combine(parts: list[Predictions], rule: str, prior: float) -> Predictions:
    """On the studies that all have. One that any of them refuses stays not assessed."""
    tables = [part.studies.set_index("study") for part in parts]
    probabilities = pd.concat([table.p_fracture for table in tables], axis=1, join="inner")
    # The most guarded of the answers gives the status and its reason.
    every = pd.concat(table.loc[probabilities.index] for table in tables)
    caution = every.status.map({status.value: rank for rank, status in enumerate(Status)})
    guarded = every.iloc[np.argsort(-caution.to_numpy(), kind="stable")].groupby("study").head(1)
    assessed = probabilities.dropna()
    joint = pd.Series(combine(rule, assessed.to_numpy(), prior), assessed.index)
    studies = guarded.loc[probabilities.index].assign(p_fracture=joint).reset_index()[STUDY_COLUMNS]
    return Predictions(studies, parts[0].boxes[parts[0].boxes.study.isin(studies.study)])
