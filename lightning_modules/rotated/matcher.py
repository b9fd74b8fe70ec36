"""Which anchors answer for which ground-truth box."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_modules.rotated.coder import angle_gap
from lightning_modules.rotated.ops import box_iou_rotated


class Matches(NamedTuple):
    positive: Tensor  # (P, N)
    negative: Tensor  # (P, N); an anchor that is neither is ignored
    boxes: Tensor  # (P, N, 5), meaningful where positive
    covered: Tensor  # (P, M): some anchor reaches the box without being forced to


@dataclass(frozen=True)
class Matcher:
    positive_iou: float
    negative_iou: float
    # The coder's target jumps 45° from the anchor. A smaller gap keeps positives clear of that.
    max_angle_gap: float = 45

    def __call__(self, anchors: Tensor, truth: Tensor) -> Matches:
        """Anchors (N, 5), and each image's labelled boxes (P, M, 5), padded with zeros to M >= 1.

        Padding overlaps nothing, so all anchors of an image without boxes are negative.
        """
        ious = box_iou_rotated(truth.flatten(0, 1), anchors).unflatten(0, truth.shape[:2])
        best_iou, best_box = ious.max(dim=1)
        box_iou, box_anchor = ious.max(dim=2)

        # Every ground-truth box gets its best anchor, however poor.
        forced = torch.zeros_like(ious, dtype=torch.bool)
        forced.scatter_(2, box_anchor[..., None], box_iou[..., None] > 0)
        is_forced, forced_box = forced.max(dim=1)
        chosen = torch.where(is_forced, forced_box, best_box)
        boxes = truth.gather(1, chosen[..., None].expand(-1, -1, 5))

        aligned = angle_gap(boxes, anchors).abs() <= self.max_angle_gap
        positive = is_forced | ((best_iou >= self.positive_iou) & aligned)
        negative = ~positive & (best_iou < self.negative_iou)
        return Matches(positive, negative, boxes, box_iou >= self.positive_iou)
