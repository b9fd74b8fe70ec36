"""Both thresholds, from predictions that the model did not train on."""

import numpy as np

from datamodules.images.image import View
from lightning_modules.evaluation.matching import match_every_box
from lightning_modules.evaluation.tables import Predictions, Thresholds, Truth
from lightning_modules.evaluation.thresholds import HeldOut, just_below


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
    return just_below(froc.scores[f1.argmax()], froc.scores)
