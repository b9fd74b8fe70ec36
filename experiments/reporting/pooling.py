"""The figures of several folds' test studies together."""

from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import InputError
from datamodules.versioned import write_versioned_json
from experiments.reporting.page import write_page
from experiments.reporting.summary import summary_text
from experiments.results import (
    FORMAT_VERSION,
    METRICS,
    REPORT,
    FoldResult,
    differences,
    read_result,
)
from lightning_modules.evaluation.metrics import evaluate
from lightning_modules.evaluation.tables import Predictions


def report_runs(root: Path) -> None:
    """Write a page and pooled.json into each folder below `root` that holds finished folds."""
    runs = sorted({path.parent.parent for path in root.glob(f"**/fold[0-9]*/{METRICS}")})
    if not runs:
        raise InputError(f"{root} holds no finished fold. runs= must name the out= of a run.")
    for run in runs:
        results = [read_result(path.parent) for path in run.glob(f"fold[0-9]*/{METRICS}")]
        metrics = pool_folds(sorted(results, key=lambda result: result.metrics["fold"]))
        title = f"Folds {', '.join(map(str, metrics['folds']))}, pooled"
        write_versioned_json(run / "pooled.json", metrics, FORMAT_VERSION)
        write_page(title, metrics, results[0].config, run / REPORT)
        print(f"{title}\n{summary_text(metrics, results[0].config['localizer'])}")
        print(f"Report: {run / REPORT}")


def pool_folds(results: list[FoldResult]) -> dict[str, Any]:
    """Each study is decided by its own fold's thresholds."""
    first, folds = results[0], [result.metrics["fold"] for result in results]
    for fold, result in zip(folds, results, strict=True):
        config = {**result.config, "fold": folds[0]}
        if changed := differences(first, config, result.metrics["cohort_hash"]):
            raise InputError(
                f"Folds {folds[0]} and {fold} differ in {'; '.join(changed)}. "
                "Only folds of one setting and one cohort can be pooled: run one of them again."
            )
    test = _join([result.test.decided(result.thresholds) for result in results])
    true_crops = _join([result.true_crops.decided(result.thresholds) for result in results])
    return {
        "folds": folds,
        "missing_folds": sorted(set(map(int, first.truth.images.fold)) - set(folds)),
        "synthetic": first.metrics["synthetic"],
        "cohort_hash": first.metrics["cohort_hash"],
        **evaluate(test, true_crops, first.truth, first.config["hit_iou"]),
    }


def _join(parts: list[Predictions]) -> Predictions:
    return Predictions(
        pd.concat([part.studies for part in parts], ignore_index=True),
        pd.concat([part.boxes for part in parts], ignore_index=True),
    )
