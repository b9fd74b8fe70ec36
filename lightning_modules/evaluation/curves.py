"""The ROC, precision-recall, FROC and decision curves."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve


def share(part: Any, whole: Any) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def ranks(fractured: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Scores in which a study that was not assessed has the worst rank for its class."""
    return np.where(np.isnan(probability), 2 - 3 * fractured, probability)


class Roc:
    """For many weightings (..., studies) at once: scikit-learn's would sort for each resample."""

    def __init__(
        self, fractured: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        order = np.argsort(-scores, kind="stable")
        last_of_tie = np.diff(scores[order], append=-np.inf) != 0
        counts = np.ones(len(scores)) if weights is None else weights.take(order, axis=-1)

        def rate(of_class: np.ndarray) -> np.ndarray:
            members = of_class[order]
            passed = np.zeros((*counts.shape[:-1], members.sum() + 1))
            np.cumsum(counts.compress(members, axis=-1), axis=-1, out=passed[..., 1:])
            passed = passed.take(np.append(0, members.cumsum()[last_of_tie]), axis=-1)
            return share(passed, passed[..., -1:])

        self.sensitivity, self.false_rate = rate(fractured == 1), rate(fractured != 1)

    def area(self) -> np.ndarray:
        return self._if_defined(np.trapezoid(self.sensitivity, self.false_rate, axis=-1))

    def sensitivity_at(self, specificity: float) -> np.ndarray:
        """The best sensitivity of any threshold that keeps at least that specificity."""
        allowed = self.false_rate <= 1 - specificity + 1e-12
        return self._if_defined(np.max(self.sensitivity * allowed, axis=-1))

    def _if_defined(self, values: np.ndarray) -> np.ndarray:
        one_class = np.isnan(self.sensitivity[..., 0]) | np.isnan(self.false_rate[..., 0])
        return np.where(one_class, np.nan, values)[()]


def net_benefit(fractured: np.ndarray, scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Vickers and Elkin's: true positives per study, less false ones at the threshold's odds."""
    treated = scores >= thresholds[:, None]
    found, needless = ((treated & group).mean(axis=1) for group in (fractured, ~fractured))
    return found - needless * thresholds / (1 - thresholds)


def precision_at(fractured: np.ndarray, scores: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """The best precision of any threshold that reaches each recall."""
    precisions, recalls, _ = precision_recall_curve(fractured, scores)
    return np.array([precisions[:-1][recalls[:-1] >= least].max() for least in recall])


class Froc:
    """From boxes with a `score` and a `hit`: recall, by false boxes per image."""

    def __init__(self, boxes: pd.DataFrame, true_boxes: int, images: int) -> None:
        self.boxes = boxes
        counts = boxes.groupby("score").hit.agg(["sum", "size"])[::-1].cumsum()
        self.scores = counts.index.to_numpy(float)  # of each point after the origin
        hits, passed = (np.append(0, counts[column].to_numpy(float)) for column in counts)
        self.recall, self.precision = share(hits, true_boxes), share(hits, passed)
        self.false_boxes = share(passed - hits, images)

    def hits_at(self, false_boxes: float) -> pd.DataFrame:
        """The hits at the lowest threshold that lets at most so many false boxes pass."""
        passing = self.scores[self.false_boxes[1:] <= false_boxes]
        return self.boxes[self.boxes.hit & (self.boxes.score >= passing.min(initial=np.inf))]

    def average_precision(self) -> float:
        """Without interpolation, as scikit-learn's."""
        if np.isnan(self.recall[0]):
            return np.nan
        return float(np.sum(np.diff(self.recall) * self.precision[1:]))
