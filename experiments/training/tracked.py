"""What goes to W&B: settings and metrics, and never a name, a path or a subgroup's value."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd

from callbacks.tracking import Tracker, Tracking
from datamodules.cohort.cohort import Cohort
from datamodules.images.store import ImageStore
from experiments.reporting.overlay import draw_overlay
from experiments.results.folder import FoldResult, group_name
from experiments.results.identity import essential
from experiments.sweeps.plan import FILE_SETTINGS, NO_FILES
from experiments.training.settings import RunSettings
from lightning_modules.evaluation.curves import Roc, precision_at, ranks
from lightning_modules.inference.answers import NamedAnswer

_TEST_METRICS = ("stage1", "study", "study_assessed_only", "boxes", "true_crops")
_GRID = np.linspace(0, 1, 51)  # the same for all runs, so that W&B can average a group's curves
_OVERLAYS = 12


def fold_run(
    settings: RunSettings, config: dict[str, Any], cohort: Cohort, run_id: str
) -> AbstractContextManager[Tracker]:
    public = {
        key: "a file" if key in FILE_SETTINGS and value not in NO_FILES else value
        for key, value in {**essential(config), "init": settings.init}.items()
    }
    group = group_name(config)
    return Tracker().running(
        settings.wandb,
        settings.out,
        id=run_id,
        name=f"{group} fold{settings.fold} seed{settings.seed}",
        group=group,
        job_type="fold",
        config={**public, "ablation": settings.ablation, "synthetic": cohort.synthetic},
    )


def log_result(
    tracker: Tracker,
    result: FoldResult,
    tracking: Tracking,
    answers: list[NamedAnswer],
    store: ImageStore,
) -> None:
    sections = {"validation": result.metrics.get("validation", {})}
    if result.tested:
        sections["test"] = {key: result.metrics[key] for key in _TEST_METRICS}
    tracker.log(pd.json_normalize(sections, sep="/").iloc[0].dropna().astype(float).to_dict())
    if not result.tested:
        return
    labels = result.truth.labels(result.test.studies).to_numpy()
    scores = ranks(labels, result.test.studies.p_fracture.to_numpy())
    if len(set(labels)) == 2:
        curves: dict[str, dict[str, Any]] = {
            "roc": {
                "false_positive_rate": _GRID,
                "sensitivity": list(map(Roc(labels, scores).sensitivity_at, 1 - _GRID)),
            },
            "pr": {"recall": _GRID, "precision": precision_at(labels, scores, _GRID)},
        }
        for name, columns in curves.items():
            tracker.log_curve(name, pd.DataFrame(columns).to_dict("records"), next(iter(columns)))
    if tracking.pictures:
        for number, row in enumerate(np.argsort(-np.abs(scores - labels))[:_OVERLAYS], start=1):
            _, paths, answer = answers[row]
            shown = [store[path].pixels for path in paths]
            overlay = draw_overlay(shown, answer.decided(result.thresholds))
            caption = f"labelled {'fractured' if labels[row] else 'not fractured'}"
            tracker.log_media(f"worst/{number}", "Image", overlay, caption=caption)
