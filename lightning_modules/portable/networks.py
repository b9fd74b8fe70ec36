"""Both stages on ONNX Runtime. A graph holds no weights: they come from the bundle's tensors."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from scipy.special import expit

from datamodules.geometry.boxes import to_corners
from lightning_modules.inference.onnx_session import open_session
from lightning_modules.inference.protocols import Detections, Tensors
from lightning_modules.stage2.spec import Selection


def weight_location(name: str) -> str:
    """Where a graph says that the tensor of this name lies, as external data."""
    return f"safetensors[{name}]"


def open_graph(graph: bytes, tensors: Tensors) -> Any:
    """A session in which the `tensors` stand for the graph's external data."""
    # Searched for, since importing `onnx` to parse it would slow each command's start by 0.3 s.
    weights = {
        name: np.ascontiguousarray(array, np.float32 if array.dtype == np.float16 else None)
        for name, array in tensors.items()
        if weight_location(name).encode() in graph
    }
    return open_session(graph, weights)


class OnnxBoneDetector:
    """`tensors` reads the weights anew at each call, so that memory holds only the session's."""

    def __init__(
        self, tensors: Callable[[], Tensors], graph: bytes, features_graph: bytes | None
    ) -> None:
        self.tensors, weights = tensors, tensors()
        self._detect = open_graph(graph, weights)
        self._describe = features_graph and open_graph(features_graph, weights)

    def __call__(self, grey: np.ndarray) -> np.ndarray:
        return self._detect.run(None, {"grey": grey})[0]

    def describe(self, grey: np.ndarray) -> np.ndarray:
        if not self._describe:
            raise ValueError("this stage 1 was exported without an out-of-distribution check")
        return self._describe.run(None, {"grey": grey})[0]


class OnnxCropReader:
    def __init__(self, tensors: Callable[[], Tensors], graph: bytes, selection: Selection) -> None:
        self.tensors, self._selection = tensors, selection
        self._session = open_graph(graph, tensors())

    def __call__(self, crops: np.ndarray, views: np.ndarray) -> Detections:
        logit, boxes, logits, heat_maps = self._session.run(None, {"crops": crops, "views": views})
        scored = np.dstack([boxes, expit(logits)])
        chosen = [rows[select_boxes(rows, self._selection)] for rows in scored]
        return Detections(logit.item(), chosen, heat_maps)


def select_boxes(boxes: np.ndarray, selection: Selection) -> list[int]:
    """The rows that `batched_nms_rotated` keeps, of boxes that come best first.

    For so few boxes OpenCV serves, and saves each command the second that Numba takes to start.
    """
    threshold = 1 if selection.nms_iou is None else selection.nms_iou
    corners = list(to_corners(boxes).astype(np.float32))
    areas = (boxes[:, 2] * boxes[:, 3]).tolist()  # plain floats are several times as fast here
    kept: list[int] = []
    for row, (outline, area) in enumerate(zip(corners, areas, strict=True)):
        for better in kept:
            shared = min(
                cv2.intersectConvexConvex(corners[better], outline)[0], areas[better], area
            )
            if shared > threshold * (areas[better] + area - shared):
                break
        else:
            kept.append(row)
            if len(kept) == selection.max_boxes:
                break
    return kept
