"""An image at several resolutions, so that a window of any size is cheap to cut from it."""

import math

import cv2
import numpy as np

from datamodules.geometry.mapping import Affine

_SMALLEST = 256  # the long side under which halving stops
_SURVEYED = 640  # the largest long side at which the border is sought
_FLAT = 0.02  # the share of the image's range within which a row or a column is border
_WHITE = 65535


class Pyramid:
    """Of uint16 pixels, less a plain border. Coordinates are those of the whole image."""

    def __init__(self, pixels: np.ndarray) -> None:
        levels = [pixels]
        while max(levels[-1].shape) >= _SMALLEST and min(levels[-1].shape) >= 32:
            rows, columns = (side // 2 for side in levels[-1].shape)
            even = levels[-1][: 2 * rows, : 2 * columns]
            levels.append(cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
        self._levels = levels
        level = min(sum(max(each.shape) > _SURVEYED for each in levels), len(levels) - 1)
        left, top, right, bottom = box = _inside_border(levels[level])
        content = levels[level][top:bottom, left:right]
        self.box = np.array(box) * 2**level
        self._darkest, self._brightest = int(content.min()), int(content.max())
        self.is_blank = self._darkest == self._brightest
        # Often wrong, but opposite for an image and its negative, so both are searched alike.
        self.seems_inverted = bool(np.count_nonzero(content > content.mean()) > content.size / 2)

    def window(self, mapping: Affine, size: tuple[int, int], inverted: bool) -> np.ndarray:
        """Float32 in [0, 1], black outside the image. `inverted` pixels are turned back."""
        # Sampled at twice the size and then averaged, so that fine detail is no noise.
        level = int(np.clip(math.floor(-math.log2(1.4 * mapping.zoom)), 0, len(self._levels) - 1))
        left, top, right, bottom = self.box // 2**level
        content = self._levels[level][top : max(bottom, top + 1), left : max(right, left + 1)]
        darkest = _WHITE - self._brightest if inverted else self._darkest
        from_content = Affine.similarity(zoom=2**level) @ Affine.similarity((left, top))
        doubled = (Affine.similarity(zoom=2) @ mapping @ from_content).warp(
            ~content if inverted else content, (2 * size[0], 2 * size[1]), cv2.BORDER_CONSTANT
        )
        grey = (doubled.astype(np.float32) - darkest) / (self._brightest - self._darkest)
        return cv2.resize(grey.clip(0, 1), size, interpolation=cv2.INTER_AREA)


def _inside_border(pixels: np.ndarray) -> tuple[int, int, int, int]:
    """x1, y1, x2, y2 around the rows and columns that show something."""
    flat = _FLAT * np.ptp(pixels)
    columns, rows = (np.flatnonzero(np.ptp(pixels, axis=axis) > flat) for axis in (0, 1))
    if not len(columns) or not len(rows):
        return 0, 0, 1, 1
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
