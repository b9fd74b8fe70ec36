"""Rotated IoU and NMS on tensors. They run on the CPU, whatever the tensors' device."""

import numpy as np
import torch
from torch import Tensor

from lightning_modules.rotated.overlap import pairwise_iou, suppress


def box_iou_rotated(a: Tensor, b: Tensor) -> Tensor:
    """(N, 5) and (M, 5) to float32 (N, M). A box without area overlaps nothing."""
    return torch.from_numpy(pairwise_iou(_array(a), _array(b))).to(a.device)


def nms_rotated(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Indices of the boxes kept, best first. A box goes where IoU > threshold with a kept one."""
    kept = batched_nms_rotated(boxes[None], scores[None], iou_threshold, len(boxes))[0]
    return kept[kept >= 0]


def batched_nms_rotated(
    boxes: Tensor, scores: Tensor, iou_threshold: float, max_boxes: int
) -> Tensor:
    """Boxes (P, N, 5) and scores (P, N) to each picture's kept indices (P, max_boxes), then -1."""
    orders = scores.argsort(dim=1, descending=True, stable=True).cpu().numpy()
    kept = suppress(_array(boxes), orders, float(iou_threshold), max_boxes)
    return torch.from_numpy(kept).to(boxes.device)


def _array(boxes: Tensor) -> np.ndarray:
    return boxes.detach().cpu().double().contiguous().numpy()
