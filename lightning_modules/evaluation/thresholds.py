"""Thresholds from validation predictions."""

from collections.abc import Callable

import numpy as np

from lightning_modules.evaluation.matching import match_fractures
from lightning_modules.evaluation.tables import BoxKind, Predictions, Thresholds, Truth


def choose_thresholds(validation: Predictions, truth: Truth, hit_iou: float) -> Thresholds:
    """The best Youden index for studies and the best F1 for boxes.

    Validation data with one class, or with no box hit, cannot choose: the default stays.
    """
    studies = validation.studies.dropna(subset="p_fracture")
    fractured = truth.labels(studies).to_numpy() == 1
    matches = match_fractures(validation, truth)
    scored = matches.dropna(subset="score")
    hits = scored.iou.to_numpy() >= hit_iou

    def youden(called: np.ndarray) -> float:
        return called[fractured].mean() - called[~fractured].mean()

    def f1(called: np.ndarray) -> float:
        return 2 * hits[called].sum() / (called.sum() + matches.has_truth.sum())

    chosen = {}
    if len(set(fractured)) == 2:
        chosen["study"] = _best_cut(studies.p_fracture.to_numpy(), youden)
    if hits.any():
        cut = _best_cut(scored.score.to_numpy(), f1)
        # F1 sees each picture's top box only. Weaker boxes beside it need not pass for that.
        weakest = scored.score[scored.score >= cut].min()
        scores = validation.boxes.score[validation.boxes.kind == BoxKind.FRACTURE]
        chosen["box"] = float((weakest + max(scores[scores < weakest], default=0)) / 2)
    return Thresholds(**chosen)


def _best_cut(scores: np.ndarray, merit: Callable[[np.ndarray], float]) -> float:
    """Cuts lie halfway between scores. Of equally good ones, the middle one wins."""
    levels = np.unique(np.append(scores, 0))
    cuts = (levels[:-1] + levels[1:]) / 2 if len(levels) > 1 else levels
    merits = np.array([merit(scores >= cut) for cut in cuts])
    best = cuts[np.isclose(merits, merits.max())]
    return float(best[(len(best) - 1) // 2])
