"""A finished model's metrics, on its validation answers and on a cohort's held-out studies."""

from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.storage.versioned import package_version
from experiments.results.flow import cohort_flow
from experiments.results.folder import FoldResult, no_predictions
from lightning_modules.evaluation.metrics import evaluate, study_metrics
from lightning_modules.evaluation.tables import Predictions, Truth
from lightning_modules.inference.answers import NamedAnswer, tabulate
from lightning_modules.inference.model import Model


def validated_result(
    model: Model, cohort: Cohort, config: dict[str, Any], validation: Predictions
) -> FoldResult:
    """Nothing of the test fold is scored."""
    truth = Truth(cohort.images, cohort.fractures)
    metrics = {
        "version": package_version(),
        "synthetic": cohort.synthetic,
        "cohort_hash": cohort.content_hash,
        "views": sorted({str(view) for member in model.members for view in member.method.views}),
        "thresholds": asdict(model.thresholds),
        "flow": cohort_flow(cohort.store.root, cohort.images, cohort.unlabelled),
        "tested": False,
    }
    if len(validation.studies):
        metrics["validation"] = study_metrics(truth.labelled(validation.decided(model.thresholds)))
    return FoldResult(config, metrics, truth, no_predictions(), validation, no_predictions())


def score_model(
    model: Model, cohort: Cohort, config: dict[str, Any], validation: Predictions
) -> tuple[list[NamedAnswer], FoldResult]:
    result = validated_result(model, cohort, config, validation)
    test, thresholds = cohort.part(Part.TEST), model.thresholds
    answers = list(model.assess_cohort(test, cohort.store))
    labelled = test[test.study.isin(test.dropna(subset=UPRIGHT_COLUMNS).study)]
    true_crops = tabulate(model.assess_cohort(labelled, cohort.store, ground_truth=True))
    predictions = tabulate(answers)
    metrics = evaluate(
        predictions.decided(thresholds),
        true_crops.decided(thresholds),
        result.truth,
        config["hit_iou"],
        result.metrics["views"],
    )
    return answers, replace(
        result,
        metrics={**result.metrics, "tested": True, **metrics},
        test=predictions,
        true_crops=true_crops,
        members=pd.DataFrame([{"study": study, **answer.members} for study, _, answer in answers]),
    )
