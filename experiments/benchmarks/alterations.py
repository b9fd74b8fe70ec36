"""Changes that leave a radiograph's finding as it is. Each takes and gives uint16 pixels."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from datamodules.geometry.framing import resize
from datamodules.geometry.mapping import Affine, cut_out
from datamodules.loaders.degradation import with_noise
from lightning_modules.finder import builtin_finder

_COLLIMATED_WRIST_SIZES = 2


def _turned(pixels: np.ndarray, degrees: float) -> np.ndarray:
    """On a dark canvas that holds all of it."""
    turn = Affine.similarity(degrees=degrees)
    low, high = turn.upright_boxes(np.array([0, 0, *pixels.shape[::-1]], float)).reshape(2, 2)
    width, height = (high - low).round().astype(int)
    return (Affine.similarity(-low) @ turn).warp(pixels, (width, height), cv2.BORDER_CONSTANT)


def _collimated(pixels: np.ndarray) -> np.ndarray:
    wrists = builtin_finder().find(pixels)
    return cut_out(pixels, wrists[0].region(_COLLIMATED_WRIST_SIZES))[0] if wrists else pixels


ALTERATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "turned by 35°": partial(_turned, degrees=35),
    "turned by 90°": np.rot90,
    "turned by 180°": np.flip,
    "mirrored": np.fliplr,
    "inverted": np.invert,
    "collimated": _collimated,
    "bordered": lambda pixels: np.pad(pixels, max(pixels.shape) // 2),
    "half the size": lambda pixels: resize(pixels, 0.5)[0],
    "four times the size": lambda pixels: cv2.resize(
        pixels, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC
    ),
    "noise of half a grey level": with_noise,
}
