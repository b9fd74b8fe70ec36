"""The figures of a set of decided predictions. One that is undefined is None.

The `*_figures` functions take weights (..., rows): how often each row counts, as in a bootstrap.
They give an array (...) for each figure, with NaN where it is undefined.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from datamodules.images.image import View
from lightning_modules.evaluation.curves import Roc, ranks, share
from lightning_modules.evaluation.matching import match_bones, match_fractures
from lightning_modules.evaluation.subgroups import subgroups
from lightning_modules.evaluation.tables import Predictions, Truth

BONE_FOUND_IOU = 0.5
Figures = dict[str, float | None]
Weighted = dict[str, np.ndarray]
Measure = Callable[[pd.DataFrame, np.ndarray], Weighted]


def evaluate(
    predictions: Predictions, true_crops: Predictions, truth: Truth, hit_iou: float
) -> dict[str, Any]:
    """`true_crops` are the same model's answers when it is handed the labelled bone boxes."""

    def boxes(answers: Predictions) -> dict:
        return _per_view(match_fractures(answers, truth), partial(box_figures, hit_iou=hit_iou))

    studies = truth.labelled(predictions)
    groups = subgroups(truth.images).reindex(studies.study)
    return {
        "stage1": _per_view(match_bones(predictions, truth), bone_figures),
        "study": study_metrics(studies),
        "study_assessed_only": study_metrics(studies.dropna(subset="p_fracture")),
        "boxes": boxes(predictions),
        "true_crops": {
            "study": study_metrics(truth.labelled(true_crops)),
            "boxes": boxes(true_crops),
        },
        "subgroups": {
            f"{column} = {value}": study_metrics(members)
            for column, values in groups.items()
            for value, members in studies.groupby(values.to_numpy())
        },
    }


def study_metrics(studies: pd.DataFrame) -> Figures:
    return {
        "studies": len(studies),
        "fractured": int(studies.fractured.sum()),
        "not_assessed": int(studies.p_fracture.isna().sum()),
        **_unweighted(studies, study_figures),
    }


def is_right(studies: pd.DataFrame) -> np.ndarray:
    return studies.decision.to_numpy(float, na_value=np.nan) == studies.fractured.to_numpy(float)


def study_figures(studies: pd.DataFrame, weights: np.ndarray) -> Weighted:
    """A study that was not assessed is a wrong decision, and takes the worst rank and score."""
    fractured, right = studies.fractured.to_numpy() == 1, is_right(studies)
    scores = ranks(fractured, studies.p_fracture.to_numpy(float))
    studied, hits = weights.sum(axis=-1), weights @ (right & fractured)
    called, broken = weights @ (right == fractured), weights @ fractured
    return {
        "accuracy": share(weights @ right, studied),
        "sensitivity": share(hits, broken),
        "specificity": share(weights @ (right & ~fractured), studied - broken),
        "precision": share(hits, called),
        "f1": share(2 * hits, called + broken),
        "auc": Roc(fractured, scores, weights).area(),
        "brier": share(weights @ (scores.clip(0, 1) - fractured) ** 2, studied),
    }


def screening_figures(studies: pd.DataFrame, weights: np.ndarray, prevalence: float) -> Weighted:
    fractured, figures = studies.fractured.to_numpy() == 1, study_figures(studies, weights)
    roc = Roc(fractured, ranks(fractured, studies.p_fracture.to_numpy(float)), weights)
    found, cleared = prevalence * figures["sensitivity"], (1 - prevalence) * figures["specificity"]
    return {
        "sensitivity_at_90": roc.sensitivity_at(0.9),
        "sensitivity_at_95": roc.sensitivity_at(0.95),
        "ppv": share(found, found + 1 - prevalence - cleared),
        "npv": share(cleared, cleared + prevalence - found),
    }


def bone_figures(matches: pd.DataFrame, weights: np.ndarray) -> Weighted:
    """A bone that was not found counts with IoU 0."""
    ious, pictures = matches.iou.to_numpy(), weights.sum(axis=-1)
    return {
        "recall": share(weights @ (ious >= BONE_FOUND_IOU), pictures),
        "iou": share(weights @ ious, pictures),
    }


def box_figures(matches: pd.DataFrame, weights: np.ndarray, hit_iou: float) -> Weighted:
    """A misplaced box is a miss and a false alarm. IoU is the mean over hits."""
    called, has_truth = matches.score.notna().to_numpy(), matches.has_truth.to_numpy(bool)
    hits = matches.iou.to_numpy() >= hit_iou
    return {
        "accuracy": share(weights @ (hits | ~(called | has_truth)), weights.sum(axis=-1)),
        "recall": share(weights @ hits, weights @ has_truth),
        "precision": share(weights @ hits, weights @ called),
        "iou": share(weights @ (hits * matches.iou.to_numpy()), weights @ hits),
    }


def by_view(matches: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The views that occur, and then all of them together, as "both"."""
    views = [view.value for view in View if (matches.view == view).any()]
    return {view: matches[matches.view == view] for view in views} | {"both": matches}


def _per_view(matches: pd.DataFrame, measure: Measure) -> dict:
    return {
        view: {"pictures": len(rows), **_unweighted(rows, measure)}
        for view, rows in by_view(matches).items()
    }


def _unweighted(rows: pd.DataFrame, measure: Measure) -> Figures:
    figures = measure(rows, np.ones(len(rows)))
    return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}
