"""Rotated boxes on torch tensors: (cx, cy, w, h, angle), degrees counter-clockwise on screen."""

from lightning_modules.rotated.backends import check_cuda_op
from lightning_modules.rotated.ops import batched_nms_rotated, box_iou_rotated, nms_rotated

__all__ = ["batched_nms_rotated", "box_iou_rotated", "check_cuda_op", "nms_rotated"]
