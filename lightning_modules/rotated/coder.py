"""Boxes as offsets from anchors: Faster R-CNN's four, along the anchor's axes, and an angle.

A rectangle is the same after a quarter turn with w and h swapped. The coder takes the form
nearest to the anchor, so the angle offset, degrees / 45, lies in [-1, 1] and ±90° is no seam.
"""

import math

import torch
from torch import Tensor

_MAX_LOG_SCALE = math.log(1000 / 16)  # Faster R-CNN's guard against overflow in exp


def angle_gap(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Degrees in [-45, 45) from each anchor to the nearest form of its box."""
    return (boxes[..., 4] - anchors[..., 4] + 45) % 90 - 45


def encode(boxes: Tensor, anchors: Tensor) -> Tensor:
    """(..., 5) boxes and anchors to (..., 5) offsets."""
    gap = angle_gap(boxes, anchors)[..., None]
    quarter_turns = ((boxes[..., 4:] - anchors[..., 4:] - gap) / 90).round()
    sides = torch.where(quarter_turns % 2 == 1, boxes[..., 2:4].flip(-1), boxes[..., 2:4])
    shift = _turn(boxes[..., :2] - anchors[..., :2], -anchors[..., 4])
    return torch.cat([shift / anchors[..., 2:4], (sides / anchors[..., 2:4]).log(), gap / 45], -1)


def decode(offsets: Tensor, anchors: Tensor) -> Tensor:
    """The inverse of `encode`, in float32."""
    offsets = offsets.float()
    centres = anchors[..., :2] + _turn(offsets[..., :2] * anchors[..., 2:4], anchors[..., 4])
    sides = anchors[..., 2:4] * offsets[..., 2:4].clamp(max=_MAX_LOG_SCALE).exp()
    return torch.cat([centres, sides, anchors[..., 4:] + 45 * offsets[..., 4:]], -1)


def _turn(vectors: Tensor, degrees: Tensor) -> Tensor:
    radians = degrees * (math.pi / 180)  # ONNX has no deg2rad
    cos, sin = radians.cos(), radians.sin()
    x, y = vectors.unbind(-1)
    return torch.stack([x * cos + y * sin, y * cos - x * sin], -1)
