"""The figures of a set of decided predictions. One that is undefined is None."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score

from datamodules.cohort_tables import View, subgroup_columns
from lightning_modules.evaluation.matching import match_bones, match_fractures
from lightning_modules.evaluation.tables import Predictions, Truth

BONE_FOUND_IOU = 0.5
MAX_SUBGROUPS = 8
Figures = dict[str, float | None]


def evaluate(
    predictions: Predictions, true_crops: Predictions, truth: Truth, hit_iou: float
) -> dict[str, Any]:
    """`true_crops` are the same model's answers when it is handed the labelled bone boxes."""

    def labelled(answers: Predictions) -> pd.DataFrame:
        return answers.studies.assign(fractured=truth.labels(answers.studies))

    def boxes(answers: Predictions) -> dict:
        return _per_view(match_fractures(answers, truth), partial(box_metrics, hit_iou=hit_iou))

    studies = labelled(predictions)
    return {
        "stage1": _per_view(match_bones(predictions, truth), bone_metrics),
        "study": study_metrics(studies),
        "study_assessed_only": study_metrics(studies.dropna(subset="p_fracture")),
        "boxes": boxes(predictions),
        "true_crops": {"study": study_metrics(labelled(true_crops)), "boxes": boxes(true_crops)},
        "subgroups": _per_subgroup(studies, truth),
    }


def study_metrics(studies: pd.DataFrame) -> Figures:
    """A study that was not assessed is a wrong decision, and takes the worst rank in AUC."""
    fractured = studies.fractured == 1
    called = studies.decision.astype(float).fillna(1 - studies.fractured) == 1
    ranks = studies.p_fracture.fillna(2 - 3 * studies.fractured)
    hits = (called & fractured).sum()
    return {
        "studies": len(studies),
        "fractured": int(fractured.sum()),
        "not_assessed": int(studies.p_fracture.isna().sum()),
        "accuracy": _share((called == fractured).sum(), len(studies)),
        "sensitivity": _share(hits, fractured.sum()),
        "specificity": _share((~called & ~fractured).sum(), (~fractured).sum()),
        "precision": _share(hits, called.sum()),
        "f1": _share(2 * hits, called.sum() + fractured.sum()),
        "auc": float(roc_auc_score(fractured, ranks)) if fractured.nunique() == 2 else None,
    }


def bone_metrics(matches: pd.DataFrame) -> Figures:
    """A bone that was not found counts with IoU 0."""
    return {
        "pictures": len(matches),
        "recall": _share((matches.iou >= BONE_FOUND_IOU).sum(), len(matches)),
        "iou": _share(matches.iou.sum(), len(matches)),
    }


def box_metrics(matches: pd.DataFrame, hit_iou: float) -> Figures:
    """A misplaced box is a miss and a false alarm. IoU is the mean over hits."""
    called, hits = matches.score.notna(), matches.iou >= hit_iou
    return {
        "pictures": len(matches),
        "accuracy": _share((hits | ~(called | matches.has_truth)).sum(), len(matches)),
        "recall": _share(hits.sum(), matches.has_truth.sum()),
        "precision": _share(hits.sum(), called.sum()),
        "iou": _share(matches.iou[hits].sum(), hits.sum()),
    }


def _per_view(matches: pd.DataFrame, measure: Callable[[pd.DataFrame], Figures]) -> dict:
    views = {view.value: measure(matches[matches.view == view]) for view in View}
    return {**views, "both": measure(matches)}


def _per_subgroup(studies: pd.DataFrame, truth: Truth) -> dict[str, Figures]:
    pictures, figures = truth.pictures(studies), {}
    for column in subgroup_columns(pictures):
        if 1 < pictures[column].nunique() <= MAX_SUBGROUPS:
            for value, names in pictures.groupby(column).study:
                figures[f"{column} = {value}"] = study_metrics(studies[studies.study.isin(names)])
    return figures


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
