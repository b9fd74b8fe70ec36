"""The ops on the CPU. They take no empty tensor, and fill `ious` and `kept` where given."""

import numpy as np
import torch
from torch import Tensor

from lightning_modules.rotated import overlap


def box_iou(a: Tensor, b: Tensor, ious: Tensor) -> None:
    if len(a) <= len(b):
        overlap.pairwise_iou(a.numpy(), b.numpy(), ious.numpy())
    else:
        overlap.pairwise_iou(b.numpy(), a.numpy(), ious.numpy().T)


def batched_nms(boxes: Tensor, scores: Tensor, threshold: float, kept: Tensor) -> None:
    _suppress(boxes.numpy(), scores.numpy(), threshold, kept.numpy())


def nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """One image, in NumPy: for a few boxes, torch's reshaping would take most of the time."""
    kept = np.full((1, boxes.shape[0]), -1, np.int64)
    _suppress(boxes.numpy()[None], scores.numpy()[None], threshold, kept)
    return torch.from_numpy(kept[kept >= 0])


def _suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float, kept: np.ndarray) -> None:
    overlap.suppress(boxes, (-scores).argsort(kind="stable"), threshold, kept)
