"""A finished model, tested on a cohort's held-out studies."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from datamodules.cohort.bones import labelled_bones
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from experiments.results.folder import FoldResult
from lightning_modules.evaluation.metrics import evaluate
from lightning_modules.evaluation.tables import Predictions, Truth
from lightning_modules.inference.answers import NamedAnswer, tabulate
from lightning_modules.inference.model import Model


def score_model(
    model: Model, cohort: Cohort, config: dict[str, Any], validation: Predictions
) -> tuple[list[NamedAnswer], FoldResult]:
    test, thresholds = cohort.part(Part.TEST), model.thresholds
    answers = list(model.assess_cohort(test, cohort.pictures))
    with_true_crop = test[test.study.isin(test.study[labelled_bones(test).index])]
    true_crops = tabulate(model.on_true_crops().assess_cohort(with_true_crop, cohort.pictures))
    predictions, truth = tabulate(answers), Truth(cohort.images, cohort.fractures)
    figures = evaluate(
        predictions.decided(thresholds), true_crops.decided(thresholds), truth, config["hit_iou"]
    )
    metrics = {
        "synthetic": cohort.synthetic,
        "cohort_hash": cohort.content_hash,
        "thresholds": asdict(thresholds),
        **figures,
    }
    members = pd.DataFrame([{"study": study, **answer.members} for study, _, answer in answers])
    return answers, FoldResult(config, metrics, truth, predictions, validation, true_crops, members)
