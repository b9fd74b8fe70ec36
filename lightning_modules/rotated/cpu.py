"""The ops on the CPU. They fill `ious` and `kept`, and take no empty tensor."""

import numpy as np
from torch import Tensor

from lightning_modules.rotated import overlap


def box_iou(a: Tensor, b: Tensor, ious: Tensor) -> None:
    if len(a) <= len(b):
        overlap.pairwise_iou(a.numpy(), b.numpy(), ious.numpy())
    else:
        overlap.pairwise_iou(b.numpy(), a.numpy(), ious.numpy().T)


def batched_nms(boxes: Tensor, scores: Tensor, threshold: float, kept: Tensor) -> None:
    orders = np.argsort(-scores.numpy(), kind="stable")
    overlap.suppress(boxes.numpy(), orders, threshold, kept.numpy())
