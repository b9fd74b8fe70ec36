"""From a model's raw output to a probability that can be read as one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from lightning_modules.evaluation.tables import Predictions, Truth

_EDGE = 1e-15
_MIN_SLOPE = 0.01  # a few unlucky validation studies must not turn the ranking over


@dataclass(frozen=True)
class Calibration:
    """A straight line on the logit. The default changes nothing."""

    slope: float = 1
    offset: float = 0

    def __call__(self, raw: Any) -> Any:
        return self.of_score(safe_logit(raw))

    def of_score(self, score: Any) -> Any:
        return expit(self.slope * score + self.offset)


def safe_logit(probability: Any) -> Any:
    return logit(np.clip(probability, _EDGE, 1 - _EDGE))


def calibrate_on(validation: Predictions, truth: Truth) -> Calibration | None:
    """Platt scaling, on the assessed studies. One class alone cannot calibrate."""
    studies = validation.studies.dropna(subset="p_fracture")
    labels = truth.labels(studies).to_numpy()
    if len(set(labels)) < 2:
        return None
    return fit_platt(safe_logit(studies.p_fracture.to_numpy()), labels)


def fit_platt(scores: np.ndarray, positive: np.ndarray) -> Calibration:
    """Platt's targets stay short of 0 and 1, which keeps the line finite for parted classes."""
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    positives, negatives = np.sum(positive == 1), np.sum(positive != 1)
    targets = np.where(positive == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = scores.mean(), max(scores.std(), 1e-6)
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def cross_entropy(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ line
        loss = np.sum(np.logaddexp(0, logits) - targets * logits)
        return loss, design.T @ (expit(logits) - targets)

    slope, at_centre = minimize(cross_entropy, np.zeros(2), jac=True).x / [spread, 1]
    if slope < (least := _MIN_SLOPE / max(spread, 1)):
        slope, at_centre = least, logit(targets.mean())
    return Calibration(float(slope), float(at_centre - slope * centre))
