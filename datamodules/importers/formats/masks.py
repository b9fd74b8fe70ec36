"""Brush masks, in each tool's encoding, to the points of their outline."""

import base64
import io
from collections.abc import Sequence

import cv2
import numpy as np

from datamodules.images.radiograph import MAX_MEGAPIXELS

# The middles of a pixel's edges. Its corners would widen a slanted box, and its centre narrow it.
_EDGES = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])


def coco_mask(segmentation: dict) -> np.ndarray:
    """Runs down the columns, as a list or as COCO's compressed text."""
    height, width = segmentation["size"]
    counts = segmentation["counts"]
    runs = _coco_runs(counts) if isinstance(counts, str) else counts
    return _outline(_alternating(runs, width, height).T)


def cvat_mask(values: dict[str, str]) -> np.ndarray:
    """Runs along the rows of the mask's own box."""
    left, top, width, height = (int(values[key]) for key in ("left", "top", "width", "height"))
    runs = [int(run) for run in values["rle"].split(",")]
    return _outline(_alternating(runs, height, width)) + np.array([left, top])


def labelme_mask(png: str, corner: np.ndarray) -> np.ndarray:
    mask = cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_GRAYSCALE)
    if mask is None:
        raise ValueError("a mask is damaged")
    return _outline(mask) + np.floor(corner)


def label_studio_mask(rle: list[int], width: int, height: int) -> np.ndarray:
    """A bit stream of RGBA values, in blocks that either repeat one value or list several."""
    bits = io.StringIO("".join(f"{byte:08b}" for byte in rle))

    def take(count: int) -> int:
        return int(bits.read(count), 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    _check_size(total / 4, width, height)
    painted = bytearray()
    while len(painted) < total:
        repeats = take(1)
        length = take(length_bits[take(2)]) + 1
        if repeats:
            painted += bytes([take(value_bits) > 0]) * length
        else:
            painted += bytes(take(value_bits) > 0 for _ in range(length))
    return _outline(np.frombuffer(painted, np.uint8).reshape(height, width, 4)[..., 3])


def _coco_runs(text: str) -> list[int]:
    """Five bits to a character, the lowest first. From the fourth on, runs are differences."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        value, shift = value | (code & 0b11111) << shift, shift + 5
        if code & 0b100000:  # the number goes on
            continue
        if code & 0b10000:  # it is negative
            value -= 1 << shift
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
        value = shift = 0
    return runs


def _alternating(runs: Sequence[int], rows: int, columns: int) -> np.ndarray:
    _check_size(sum(runs), rows, columns)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, columns)


def _check_size(pixels: float, rows: int, columns: int) -> None:
    if pixels != rows * columns or pixels > MAX_MEGAPIXELS * 1e6:
        raise ValueError("a mask does not have the size that it states, or is too large")


def _outline(mask: np.ndarray) -> np.ndarray:
    pixels = cv2.findNonZero(np.ascontiguousarray(mask, np.uint8))
    if pixels is None:
        raise ValueError("a mask is empty; delete it")
    return (cv2.convexHull(pixels).reshape(-1, 1, 2) + _EDGES).reshape(-1, 2)
