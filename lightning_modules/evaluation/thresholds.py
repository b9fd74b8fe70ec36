"""Thresholds from predictions that the model did not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from datamodules.errors import InputError
from datamodules.images.image import View
from lightning_modules.evaluation.matching import match_every_box
from lightning_modules.evaluation.tables import Predictions, Thresholds, Truth


@dataclass(frozen=True)
class Rate:
    """With its exact 95% interval (Clopper and Pearson)."""

    value: float
    low: float
    high: float
    studies: int


@dataclass(frozen=True)
class HeldOut:
    """The sorted probabilities of assessed studies, by class and with no names."""

    fractured: list[float]
    healthy: list[float]

    @classmethod
    def of(cls, predictions: Predictions, truth: Truth) -> "HeldOut":
        studies = predictions.studies.dropna(subset="p_fracture")
        labels = truth.labels(studies)
        return cls(*(sorted(studies.p_fracture[labels == label]) for label in (1, 0)))

    def threshold(self, sensitivity: float | None = None) -> float:
        """The highest that reaches `sensitivity`; without a target, the best Youden index."""
        fractured, healthy = np.array(self.fractured), np.array(self.healthy)
        scores = np.concatenate([fractured, healthy])
        if sensitivity is not None:
            if not len(fractured):
                raise InputError(
                    "sensitivity= needs held-out fractured studies, and there is none. "
                    "Leave the setting out, or train on a larger cohort."
                )
            needed = max(math.ceil(round(sensitivity * len(fractured), 9)), 1)
            return _just_below(fractured[-needed], scores)
        if not len(fractured) or not len(healthy):
            return Thresholds.study
        return _best_cut(scores, lambda cut: (fractured >= cut).mean() - (healthy >= cut).mean())

    def sensitivity(self, threshold: float) -> Rate | None:
        return _rate(np.array(self.fractured) >= threshold)

    def specificity(self, threshold: float) -> Rate | None:
        return _rate(np.array(self.healthy) < threshold)


def choose_thresholds(
    held_out: Predictions, truth: Truth, hit_iou: float, sensitivity: float | None = None
) -> Thresholds:
    """Data with one class, or with no box hit, cannot choose: the default stays."""
    return Thresholds(
        HeldOut.of(held_out, truth).threshold(sensitivity), _box_threshold(held_out, truth, hit_iou)
    )


def _box_threshold(held_out: Predictions, truth: Truth, hit_iou: float) -> float:
    """The best F1 over all boxes, so that weak ones beside a hit count against a low cut."""
    froc = match_every_box(held_out, truth, hit_iou, list(View))
    recall, precision = froc.recall[1:], froc.precision[1:]
    if not (recall > 0).any():
        return Thresholds.box
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return _just_below(froc.scores[f1.argmax()], froc.scores)


def _just_below(score: float, scores: np.ndarray) -> float:
    return float((score + scores[scores < score].max(initial=0)) / 2)


def _best_cut(scores: np.ndarray, merit: Callable[[float], float]) -> float:
    """Cuts lie halfway between scores. Of equally good ones, the middle one wins."""
    levels = np.unique(np.append(scores, 0))
    cuts = (levels[:-1] + levels[1:]) / 2 if len(levels) > 1 else levels
    merits = np.array([merit(cut) for cut in cuts])
    best = cuts[np.isclose(merits, merits.max())]
    return float(best[(len(best) - 1) // 2])


def _rate(right: np.ndarray) -> Rate | None:
    if not len(right):
        return None
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci()
    return Rate(float(right.mean()), float(low), float(high), len(right))
