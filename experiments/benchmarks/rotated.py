"""Our rotated IoU and NMS beside Detectron2's, where that is installed."""

import math
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from experiments.benchmarks.scenes import SCENES, scene
from lightning_modules.rotated import batched_nms_rotated, box_iou_rotated, nms_rotated
from lightning_modules.rotated.anchors import AnchorSettings

SIZES = (30, 100, 1000, 5000, 20_000)
STRIDES = (8, 16, 32)  # of the anchors that are matched
THRESHOLD = 0.3
TOLERANCE = 1e-3  # Detectron2 computes in float32
MEMORY_BOXES = 50_000


class Case(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool]


def devices() -> list[str]:
    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def report(device: str, largest: int) -> bool:
    """Print a table. Return whether all answers agreed."""
    has_peer = _peer_runs_on(device)
    cases = list(_cases(device, largest))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    hardware = torch.cuda.get_device_name() if device == "cuda" else "one thread"
    print(f"\n{device} ({hardware}), NMS at IoU {THRESHOLD}, median times, synthetic boxes")
    print(f"{'':34}{'ours, ms':>10}{'Detectron2':>12}{'ratio':>10}  answers")
    agreed = True
    for case in cases:
        case.ours()  # compiles
        ours, answer = _time(case.ours, device)
        line = f"{case.name:34}{1e3 * ours:10.3f}"
        if has_peer:
            peer, expected = _time(case.peer, device)
            same = case.agree(answer, expected)
            agreed &= same
            line += f"{1e3 * peer:12.3f}{peer / ours:9.1f}×  {'agree' if same else 'DIFFER'}"
        print(line, flush=True)
    torch.set_num_threads(threads)
    if not has_peer:
        print(f"No Detectron2 for {device}: nothing was compared.")
    megabytes = max(_extra_memory(*(t.to(device) for t in scene(k, MEMORY_BOXES))) for k in SCENES)
    print(f"NMS of {MEMORY_BOXES:,} boxes: {megabytes:.1f} MB on top of their own")
    return agreed


def _peer_nms(boxes: Tensor, scores: Tensor) -> Tensor:
    from detectron2.layers import nms_rotated

    return nms_rotated(boxes, scores, THRESHOLD)


def _peer_iou(a: Tensor, b: Tensor) -> Tensor:
    from detectron2.layers.rotated_boxes import pairwise_iou_rotated

    return pairwise_iou_rotated(a, b)


def _peer_runs_on(device: str) -> bool:
    if find_spec("detectron2") is None:
        return False
    try:
        _peer_nms(*(tensor.to(device) for tensor in scene("dense", 2)))
    except RuntimeError:  # a build without CUDA
        return False
    return True


def _batch(device: str) -> tuple[str, Tensor, Tensor]:
    """Stage 2's own boxes and scores, or drawn ones on a machine that lacks its packages."""
    try:
        from experiments.benchmarks.head_outputs import head_outputs
    except ModuleNotFoundError:
        boxes, scores = (tensor.unflatten(0, (24, -1)) for tensor in scene("dense", 24 * 2000))
        return "drawn batch", boxes.to(device), scores.to(device)
    boxes, scores = head_outputs(device)
    return "head outputs", boxes.to(device), scores.to(device)


def _cases(device: str, largest: int) -> Iterator[Case]:
    source, boxes, scores = _batch(device)
    for size in (30, 100, 1000, boxes.shape[1]):
        yield _nms_case(f"NMS, {source}, {size:,}", boxes[0, :size], scores[0, :size])
    for kind in SCENES:
        for size in SIZES:
            if size <= largest:
                yield _nms_case(
                    f"NMS, {kind}, {size:,}", *(t.to(device) for t in scene(kind, size))
                )

    boxes, scores = boxes[:, :1000].contiguous(), scores[:, :1000].contiguous()
    yield Case(
        f"NMS, {len(boxes)} images of 1,000",
        partial(batched_nms_rotated, boxes, scores, THRESHOLD, 1000),
        lambda: list(map(_peer_nms, boxes, scores)),
        lambda ours, peer: all(map(_same_boxes, boxes, scores, (k[k >= 0] for k in ours), peer)),
    )

    papers = AnchorSettings([9, 4, 1], 5, [1, 1.15, 2, 2.25, 3], [0], 0)
    anchors = papers.build(np.empty((0, 5)), STRIDES).grid(256, STRIDES).to(device)
    truth = anchors.new_tensor([[120, 130, 108, 45, 30], [140, 110, 81, 50, -60]])
    yield Case(
        f"IoU, {len(anchors):,} anchors × 2",
        partial(box_iou_rotated, anchors, truth),
        partial(_peer_iou, anchors, truth),
        partial(torch.allclose, atol=TOLERANCE),
    )


def _nms_case(name: str, boxes: Tensor, scores: Tensor) -> Case:
    ours = partial(nms_rotated, boxes, scores, THRESHOLD)
    return Case(name, ours, partial(_peer_nms, boxes, scores), partial(_same_boxes, boxes, scores))


def _same_boxes(boxes: Tensor, scores: Tensor, ours: Tensor, peer: Tensor) -> bool:
    """The same boxes, unless the first difference is a pair that sits on the threshold."""
    disputed = torch.tensor(list(set(ours.tolist()) ^ set(peer.tolist())), device=ours.device)
    if len(disputed) == 0:
        return True
    first = disputed[scores[disputed].argmax()]
    ious = box_iou_rotated(boxes[first, None], boxes[ours[scores[ours] > scores[first]]])
    return ious.numel() > 0 and math.isclose(ious.max().item(), THRESHOLD, abs_tol=TOLERANCE)


def _time(call: Callable[[], Any], device: str) -> tuple[float, Any]:
    """The median of as many calls as fit into a fifth of a second, and the answer."""
    times: list[float] = []
    deadline = time.perf_counter() + 0.2
    while (start := time.perf_counter()) < deadline or not times:
        answer = call()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def _extra_memory(boxes: Tensor, scores: Tensor) -> float:
    """Peak megabytes. On the CPU that is NumPy's and Numba's arrays, plus the two of the answer."""
    if boxes.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        nms_rotated(boxes, scores, THRESHOLD)
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    tracemalloc.start()
    kept = nms_rotated(boxes, scores, THRESHOLD)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak + (len(boxes) + len(kept)) * kept.element_size()) / 1e6
