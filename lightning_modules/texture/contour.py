"""The bone's outline, by an active contour that starts from the localizer's box."""

import threading
from dataclasses import dataclass

import cv2
import numpy as np

_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Snake:
    """It settles where the image is bright inside and dark outside (Chan and Vese)."""

    size: int  # the longer side of the shrunken copy that it moves on
    start: float  # the width of its first ellipse, as a share of the box's
    steps: int  # each moves it by up to a pixel of that copy
    smoothing: int
    level: bool  # take out the slope in grey that a tapering limb gives

    def outline(self, pixels: np.ndarray) -> np.ndarray:
        """Points (K, 2) around the largest bright part of the box's pixels, or around the box."""
        from skimage.segmentation import (
            morphological_chan_vese,  # slow, and every bundle reads this
        )

        height, width = pixels.shape
        size = [max(round(side * self.size / max(pixels.shape)), 8) for side in (width, height)]
        small = cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in size))
        if self.level:
            small = small - sum(axis * (small * axis).sum() / (axis**2).sum() for axis in (x, y))
        first = (np.hypot(x, y) < self.start).astype(np.int8)
        # scikit-image alternates two smoothings across calls: an odd count would affect the next.
        steps = self.steps + self.steps * self.smoothing % 2
        with _ONE_AT_A_TIME:  # and so would another thread's call
            inside = morphological_chan_vese(small, steps, first, self.smoothing).astype(np.uint8)
        found, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not found:
            return np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
        return (max(found, key=cv2.contourArea)[:, 0] + 0.5) * [width, height] / size
