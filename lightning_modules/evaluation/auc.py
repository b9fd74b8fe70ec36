"""The area under the ROC curve, with an interval that holds near 1."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import rankdata

from lightning_modules.evaluation.intervals import (
    Estimate,
    Z,
    cautious_count,
    clustered_variance,
    influences,
)

_EDGE = 1e-12


def placements(fractured: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the fractured and the healthy studies: the share of the other class that each one is
    ranked rightly against. `scores` is (..., studies), and the mean of either is the AUC.
    """
    overall = rankdata(scores, axis=-1)
    above_healthy, above_fractured = (
        (overall[..., group] - rankdata(scores[..., group], axis=-1)) / np.sum(~group)
        for group in (fractured, ~fractured)
    )
    return above_healthy, 1 - above_fractured


def auc_variance(fractured: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> float:
    """DeLong's, summed by patient as Obuchowski does."""
    parts = np.empty(len(scores))
    for group, values in zip((fractured, ~fractured), placements(fractured, scores), strict=True):
        parts[group] = influences(values, patients[group])
    return clustered_variance(parts, patients)


def auc_estimate(fractured: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> Estimate:
    """A score interval: every AUC from which the observed one lies within 1.96 deviations.

    The variance is Hanley and McNeil's at that AUC, raised in proportion where the data's own is
    larger. The data's own alone falls to 0 as the classes part.
    """
    if fractured.all() or not fractured.any():
        return Estimate()
    area = float(placements(fractured, scores)[0].mean())
    counts, inflation = [float(fractured.sum()), float((~fractured).sum())], 1.0
    if 0 < area < 1:
        inflation = max(auc_variance(fractured, scores, patients) / _model(area, *counts), 1)
    else:
        counts = [cautious_count(patients[group]) for group in (fractured, ~fractured)]

    def excess(candidate: float) -> float:
        return (area - candidate) ** 2 - Z**2 * inflation * _model(candidate, *counts)

    inside = float(np.clip(area, _EDGE, 1 - _EDGE))
    low = brentq(excess, 0, inside) if area > 0 else 0.0
    return Estimate(area, low, brentq(excess, inside, 1) if area < 1 else 1.0)


def _model(area: float, *counts: float) -> float:
    """Hanley and McNeil's variance, with the smaller class taken as the more widely spread."""
    (few, many), far = sorted(counts), max(area, 1 - area)
    spread = 1 + (few - 1) * (1 - far) / (2 - far) + (many - 1) * far / (1 + far)
    return area * (1 - area) * spread / (few * many)
