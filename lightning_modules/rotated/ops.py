"""Rotated IoU and NMS as `torch.library` ops, in the namespace `scaphoid`.

Boxes are read as float32, whatever their type and under autocast too. A box that is empty or not
finite overlaps nothing. No gradient flows.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from lightning_modules.rotated import cpu
from lightning_modules.rotated.backends import backend_for


def box_iou_rotated(a: Tensor, b: Tensor) -> Tensor:
    """Boxes (N, 5) and (M, 5) to their IoUs (N, M)."""
    _check_boxes("a", a, "N")
    _check_boxes("b", b, "M")
    _check_device("b", b, "a", a)
    return torch.ops.scaphoid.box_iou_rotated(_plain(a), _plain(b))


def nms_rotated(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Boxes (N, 5) and scores (N,) to the indices kept, best first.

    A box goes where its IoU with a kept one is above the threshold. Of equal scores the lower
    index comes first, and NaN comes last.
    """
    _check_boxes("boxes", boxes, "N")
    _check_suppression(boxes, scores, iou_threshold)
    return torch.ops.scaphoid.nms_rotated.default(_plain(boxes), _detached(scores), iou_threshold)


def batched_nms_rotated(
    boxes: Tensor, scores: Tensor, iou_threshold: float, max_boxes: int
) -> Tensor:
    """Boxes (P, N, 5) and scores (P, N) to each image's first kept indices (P, max_boxes).

    Unused places hold -1. On a GPU, nothing comes back to the host.
    """
    _check_boxes("boxes", boxes, "P", "N")
    _check_suppression(boxes, scores, iou_threshold)
    if max_boxes < 0:
        raise ValueError(f"max_boxes must be 0 or more, not {max_boxes}")
    op = torch.ops.scaphoid.batched_nms_rotated
    return op(_plain(boxes), _detached(scores), iou_threshold, max_boxes)


def _plain(boxes: Tensor) -> Tensor:
    return _detached(boxes if boxes.dtype == torch.float32 else boxes.float())


def _detached(tensor: Tensor) -> Tensor:
    return tensor.detach() if tensor.requires_grad else tensor  # each torch call costs microseconds


def _exact(scores: Tensor) -> Tensor:
    """Scores keep their precision, so that rounding makes no ties."""
    return scores if scores.dtype == torch.float32 else scores.double()


def _check_boxes(name: str, boxes: Tensor, *leading: str) -> None:
    if boxes.dim() != len(leading) + 1 or boxes.shape[-1] != 5:
        raise ValueError(
            f"{name} must have shape ({', '.join(leading)}, 5), not {tuple(boxes.shape)}"
        )


def _check_device(name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    if tensor.device != other.device:
        raise ValueError(f"{name} is on {tensor.device}, but {other_name} is on {other.device}")


def _check_suppression(boxes: Tensor, scores: Tensor, iou_threshold: float) -> None:
    if scores.shape != boxes.shape[:-1]:
        raise ValueError(
            f"scores must have shape {tuple(boxes.shape[:-1])}, not {tuple(scores.shape)}"
        )
    _check_device("scores", scores, "boxes", boxes)
    if not iou_threshold >= 0:
        raise ValueError(f"iou_threshold must be 0 or more, not {iou_threshold}")


def _empty_ious(a: Tensor, b: Tensor) -> Tensor:
    return a.new_empty(a.shape[0], b.shape[0])


def _box_iou(a: Tensor, b: Tensor) -> Tensor:
    if (backend := backend_for(a.device.type)) is None:
        return _box_iou(a.cpu(), b.cpu()).to(a.device)
    ious = _empty_ious(a, b)
    if ious.numel():
        backend.box_iou(a, b, ious)
    return ious


def _none_kept(boxes: Tensor, scores: Tensor, threshold: float, max_boxes: int) -> Tensor:
    return boxes.new_full((boxes.shape[0], max_boxes), -1, dtype=torch.int64)


def _batched_nms(boxes: Tensor, scores: Tensor, threshold: float, max_boxes: int) -> Tensor:
    if (backend := backend_for(boxes.device.type)) is None:
        return _batched_nms(boxes.cpu(), scores.cpu(), threshold, max_boxes).to(boxes.device)
    kept = _none_kept(boxes, scores, threshold, max_boxes)
    if kept.numel() and scores.numel():
        backend.batched_nms(boxes, _exact(scores), threshold, kept)
    return kept


def _nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    if backend_for(boxes.device.type) is cpu and scores.numel():
        return cpu.nms(boxes, _exact(scores), threshold)
    kept = _batched_nms(boxes[None], scores[None], threshold, len(boxes))
    return kept.masked_select(kept >= 0)  # its length is all that a GPU reports to the host


def _some_kept(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _register(name: str, arguments: str, compute: Callable, describe: Callable) -> None:
    # Not `custom_op`: its wrappers take longer than suppressing a hundred boxes.
    torch.library.define(f"scaphoid::{name}", f"({arguments}) -> Tensor")
    torch.library.impl(f"scaphoid::{name}", "default", compute)
    torch.library.register_fake(f"scaphoid::{name}", describe)


_SUPPRESSION = "Tensor boxes, Tensor scores, float iou_threshold"
_register("box_iou_rotated", "Tensor a, Tensor b", _box_iou, _empty_ious)
_register("nms_rotated", _SUPPRESSION, _nms, _some_kept)
_register("batched_nms_rotated", f"{_SUPPRESSION}, int max_boxes", _batched_nms, _none_kept)
