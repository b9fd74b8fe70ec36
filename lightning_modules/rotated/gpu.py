"""The ops on a GPU: the kernels run on torch's own memory, device and stream, without waiting."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numba import cuda
from torch import Tensor

from lightning_modules.rotated import kernels
from lightning_modules.rotated.kernels import BLOCK, MAX_TILE_BLOCKS

# A block for each image is a small grid by design.
warnings.filterwarnings("ignore", ".*Grid size .* will likely result in GPU under-utilization")


def box_iou(a: Tensor, b: Tensor, ious: Tensor) -> None:
    with _current_stream(a.device) as stream:
        rows, columns, filled = map(_view, (a, b, ious))
        if len(a) > len(b):  # threads should run along the longer side
            rows, columns, filled = columns, rows, _view(ious.T)
        squares = _blocks(len(a)) * _blocks(len(b))
        kernels.pairwise_iou[squares, BLOCK, stream](rows, columns, filled)


def batched_nms(
    boxes: Tensor,
    scores: Tensor,
    threshold: float,
    kept: Tensor,
    tile_blocks: int = MAX_TILE_BLOCKS,
) -> None:
    images, size = scores.shape
    tile_blocks = min(tile_blocks, _blocks(size))
    with _current_stream(boxes.device) as stream:
        orders = _view((-scores).argsort(dim=1, stable=True))
        counts = _view(kept.new_zeros(images))
        marks = _view(
            kept.new_zeros(images, tile_blocks + 1, tile_blocks * BLOCK).view(torch.uint64)
        )
        candidates, chosen = _view(boxes), _view(kept)
        for start in range(0, size, tile_blocks * BLOCK):
            # The host never reads the counts, so it launches blocks for the most that can be kept.
            grid = images, tile_blocks, tile_blocks + _blocks(min(start, kept.shape[1]))
            kernels.mark[grid, BLOCK, stream](
                candidates, orders, start, threshold, chosen, counts, marks
            )
            kernels.sweep[images, BLOCK, stream](orders, start, chosen, counts, marks)


@contextmanager
def _current_stream(device: torch.device) -> Iterator[Any]:
    with torch.cuda.device(device), cuda.gpus[device.index]:
        yield cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)


def _view(tensor: Tensor) -> Any:
    return cuda.as_cuda_array(tensor, sync=False)


def _blocks(count: int) -> int:
    return (count + BLOCK - 1) // BLOCK
