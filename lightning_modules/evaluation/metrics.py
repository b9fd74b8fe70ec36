"""The metrics of a set of decided predictions. One that is undefined is None."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from datamodules.images.image import View
from lightning_modules.evaluation.curves import Roc, ranks, share
from lightning_modules.evaluation.matching import match_bones, match_fractures
from lightning_modules.evaluation.subgroups import subgroups
from lightning_modules.evaluation.tables import Predictions, Truth

BONE_FOUND_IOU = 0.5
ALL_VIEWS = "both"  # the key in metrics.json
Metrics = dict[str, float | None]


class Mean(NamedTuple):
    """A metric that is the mean of `values` over the rows that `among` marks."""

    values: np.ndarray
    among: np.ndarray

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """`weights` is (..., rows): how often each row counts, as in a bootstrap."""
        return share(weights @ (self.values * self.among), weights @ self.among)

    @property
    def value(self) -> float | None:
        return float(self.values[self.among].mean()) if self.among.any() else None


def evaluate(
    predictions: Predictions,
    true_crops: Predictions,
    truth: Truth,
    hit_iou: float,
    views: Collection[str] = tuple(View),
    groups: pd.DataFrame | None = None,
) -> dict[str, Any]:
    """`true_crops` are the same model's answers when it is handed the labelled bone boxes.

    Boxes are judged in the `views` that the model reads. `groups` replaces the default subgroups.
    """

    read = Truth(truth.images[truth.images.view.isin(views)], truth.fractures)

    def boxes(answers: Predictions) -> dict:
        return _per_view(match_fractures(answers, read), partial(box_means, hit_iou=hit_iou))

    studies = truth.labelled(predictions)
    groups = subgroups(truth.images) if groups is None else groups
    return {
        "stage1": _per_view(match_bones(predictions, read), bone_means),
        "study": study_metrics(studies),
        "study_assessed_only": study_metrics(studies.dropna(subset="p_fracture")),
        "boxes": boxes(predictions),
        "true_crops": {
            "study": study_metrics(truth.labelled(true_crops)),
            "boxes": boxes(true_crops),
        },
        "subgroups": {
            f"{column} = {value}": study_metrics(members)
            for column, values in groups.reindex(studies.study).items()
            for value, members in studies.groupby(values.array, observed=True)
        },
    }


def study_metrics(studies: pd.DataFrame) -> Metrics:
    """`studies` has a `p_fracture`, a `decision` and the label, `fractured`."""
    means = {name: mean.value for name, mean in study_means(studies).items()}
    jaccard, area = means.pop("jaccard"), float(Roc(*ranked(studies)).area())
    return {
        **study_counts(studies),
        "auc": None if np.isnan(area) else area,
        **means,
        "f1": None if jaccard is None else f1_of(jaccard),
    }


def study_counts(studies: pd.DataFrame) -> dict[str, int]:
    fractured, right = studies.fractured.to_numpy() == 1, is_right(studies)
    return {
        "studies": len(studies),
        "fractured": int(fractured.sum()),
        "not_assessed": int(studies.p_fracture.isna().sum()),
        "tp": int(np.sum(fractured & right)),
        "fp": int(np.sum(~fractured & ~right)),
        "fn": int(np.sum(fractured & ~right)),
        "tn": int(np.sum(~fractured & right)),
    }


def is_right(studies: pd.DataFrame) -> np.ndarray:
    return studies.decision.to_numpy(float, na_value=np.nan) == studies.fractured.to_numpy(float)


def ranked(studies: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Whether each study is fractured, and its score for the curves."""
    fractured = studies.fractured.to_numpy() == 1
    return fractured, ranks(fractured, studies.p_fracture.to_numpy(float))


def study_means(studies: pd.DataFrame) -> dict[str, Mean]:
    """A study that was not assessed is a wrong decision, and takes the worst score."""
    (fractured, scores), right = ranked(studies), is_right(studies)
    called, every = right == fractured, np.ones(len(studies), bool)
    return {
        "accuracy": Mean(right, every),
        "sensitivity": Mean(right, fractured),
        "specificity": Mean(right, ~fractured),
        "precision": Mean(right, called),
        "jaccard": Mean(right, called | fractured),
        "brier": Mean((scores.clip(0, 1) - fractured) ** 2, every),
    }


def f1_of(jaccard: float) -> float:
    """F1 follows from TP / (TP + FP + FN), which is a proportion and so has an exact interval."""
    return 2 * jaccard / (1 + jaccard)


def bone_means(matches: pd.DataFrame) -> dict[str, Mean]:
    """A bone that was not found counts with IoU 0."""
    ious, every = matches.iou.to_numpy(float).clip(0, 1), np.ones(len(matches), bool)
    return {"recall": Mean(ious >= BONE_FOUND_IOU, every), "iou": Mean(ious, every)}


def box_means(matches: pd.DataFrame, hit_iou: float) -> dict[str, Mean]:
    """A misplaced box is a miss and a false alarm. IoU is the mean over hits."""
    called, has_truth = matches.score.notna().to_numpy(), matches.has_truth.to_numpy(bool)
    ious = matches.iou.to_numpy(float).clip(0, 1)
    hits = ious >= hit_iou
    return {
        "accuracy": Mean(hits | ~(called | has_truth), np.ones(len(matches), bool)),
        "recall": Mean(hits, has_truth),
        "precision": Mean(hits, called),
        "iou": Mean(ious, hits),
    }


def by_view(matches: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The views that occur, and then all of them together."""
    views = [view.value for view in View if (matches.view == view).any()]
    return {view: matches[matches.view == view] for view in views} | {ALL_VIEWS: matches}


def _per_view(matches: pd.DataFrame, means: Callable[[pd.DataFrame], dict[str, Mean]]) -> dict:
    return {
        view: {"pictures": len(rows), **{name: mean.value for name, mean in means(rows).items()}}
        for view, rows in by_view(matches).items()
    }
