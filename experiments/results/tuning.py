"""Nested cross-validation: each fold takes the setting that its own validation studies prefer."""

from pathlib import Path
from typing import NamedTuple

from datamodules.errors import InputError
from experiments.results.folder import FoldResult
from experiments.results.pooling import PooledRun
from lightning_modules.evaluation.metrics import Metrics, study_metrics

TUNED = "tuned"


class Candidate(NamedTuple):
    system: str
    folder: Path
    result: FoldResult
    validation: Metrics


Rankings = dict[int, list[Candidate]]  # by fold, the best first


def validation_metrics(result: FoldResult) -> Metrics:
    return study_metrics(result.truth.labelled(result.validation.decided(result.thresholds)))


def rank_settings(runs: dict[str, PooledRun]) -> Rankings:
    """By validation AUC, then by the Brier score, then in the order of `runs`.

    A fold's ranking uses no other fold, since those validate on this fold's test patients.
    """
    runs = {name: run for name, run in runs.items() if not run.external}
    if len(runs) < 2:
        raise InputError("tuned=true needs two or more settings below runs=. Run a sweep with -m.")
    if len({run.cohort_hash for run in runs.values()}) > 1:
        raise InputError("tuned=true needs runs of one cohort. Name one sweep's folder as runs=.")
    if TUNED in runs:
        raise InputError(f"tuned=true adds a system named {TUNED}. Rename the run with that name.")
    folds: Rankings = {}
    for name, run in runs.items():
        for folder, result in run.results.items():
            candidate = Candidate(name, folder, result, validation_metrics(result))
            folds.setdefault(result.fold, []).append(candidate)
    return {fold: sorted(folds[fold], key=_shortfall) for fold in sorted(folds)}


def tuned_run(rankings: Rankings, root: Path) -> PooledRun:
    """It holds each fold's winner, tested or not: being tested gives no setting an advantage."""
    return PooledRun(root, {best.folder: best.result for best, *_ in rankings.values()})


def _shortfall(candidate: Candidate) -> tuple[float, float]:
    auc, brier = candidate.validation["auc"], candidate.validation["brier"]
    return 2 if auc is None else round(1 - auc, 12), 2 if brier is None else brier
