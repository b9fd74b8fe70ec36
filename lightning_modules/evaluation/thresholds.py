"""The study threshold, and its rates, from predictions that the model did not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datamodules.errors import InputError
from lightning_modules.evaluation.intervals import exact_interval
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
            return just_below(fractured[-needed], scores)
        if not len(fractured) or not len(healthy):
            return Thresholds.study
        return _best_cut(scores, lambda cut: (fractured >= cut).mean() - (healthy >= cut).mean())

    def sensitivity(self, threshold: float) -> Rate | None:
        return _rate(np.array(self.fractured) >= threshold)

    def specificity(self, threshold: float) -> Rate | None:
        return _rate(np.array(self.healthy) < threshold)


def just_below(score: float, scores: np.ndarray) -> float:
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
    share = float(right.mean())
    return Rate(share, *exact_interval(share, len(right)), len(right))
