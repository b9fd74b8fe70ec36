"""Which code serves a device. The CUDA kernels serve only once they have matched the CPU's."""

import logging
from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from lightning_modules.rotated import cpu

log = logging.getLogger(__name__)

_TRIAL_BOXES = 70  # more than one block of threads


def check_cuda_op() -> bool:
    """Whether the CUDA kernels work. If not, one line says why, and the CPU op takes over."""
    return backend_for("cuda") is not None


@cache
def backend_for(device_type: str) -> ModuleType | None:
    """None where tensors of that device have to visit the CPU."""
    if device_type == "cpu":
        return cpu
    if device_type != "cuda":
        return None
    try:
        from lightning_modules.rotated import gpu

        _compare_with_cpu(gpu)
    except Exception as error:  # the import, the compiler and the driver each have their own
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        log.warning(
            "Rotated IoU and NMS run on the CPU, which is slower (%s). %s", cause, _remedy()
        )
        return None
    return gpu


def _compare_with_cpu(gpu: ModuleType) -> None:
    generator = torch.Generator().manual_seed(0)
    drawn = torch.rand(_TRIAL_BOXES, 6, generator=generator)
    boxes, scores = drawn[:, :5] * torch.tensor([40, 40, 30, 30, 180]) + 1, drawn[:, 5].clone()
    ious, kept = _outputs(cpu, boxes, scores)
    gpu_ious, gpu_kept = _outputs(gpu, boxes.cuda(), scores.cuda())
    if not (torch.allclose(gpu_ious, ious, atol=1e-5) and torch.equal(gpu_kept, kept)):
        raise ArithmeticError("the CUDA kernels' results differ from the CPU's")


def _outputs(backend: ModuleType, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    ious = boxes.new_zeros(len(boxes), len(boxes))
    kept = boxes.new_full((1, len(boxes)), -1, dtype=torch.int64)
    backend.box_iou(boxes, boxes, ious)
    backend.batched_nms(boxes[None], scores[None], 0.3, kept)
    return ious.cpu(), kept.cpu()


def _remedy() -> str:
    major = (torch.version.cuda or "").partition(".")[0]
    if major not in ("12", "13"):
        return "The CUDA kernels need a torch that is built for CUDA 12 or 13."
    return f"For the CUDA kernels, run pip install '.[cu{major}]' in this project's folder."
