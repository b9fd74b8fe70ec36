"""What stage 1 sees of an excerpt. Both kinds keep upright boxes upright."""

from dataclasses import dataclass

import cv2
import numpy as np

from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.mapping import Affine
from datamodules.images.contrast import equalize


@dataclass(frozen=True)
class WristWindow:
    """The wrist at a standard size, turned by quarter turns until its fingers point upwards."""

    size: int  # pixels
    wrist_sizes: float  # that the window spans
    clahe_clip: float | None

    def scaled(self, excerpt: Excerpt, room: float = 1) -> tuple[np.ndarray, Affine]:
        """The pixels, with `room` times the side around them, and the mapping onto them."""
        wrist, size = excerpt.wrist, round(self.size * room)
        if wrist is None:
            raise ValueError("this stage 1 was trained with a finder, and needs its wrist")
        side = wrist.size * self.wrist_sizes * size / self.size
        onto = Affine.window(wrist.centre, side, size, 90 * round(wrist.degrees_to_upright / 90))
        return onto.resample(excerpt.pixels, (size, size)), onto

    def equalized(self, pixels: np.ndarray) -> np.ndarray:
        return equalize(pixels, self.clahe_clip, tiles=4)


@dataclass(frozen=True)
class WholeImage:
    """Scaled to fit long_side × short_side, either way up."""

    long_side: int
    short_side: int
    clahe_clip: float | None

    def scaled(self, excerpt: Excerpt) -> tuple[np.ndarray, Affine]:
        sides = excerpt.pixels.shape
        return resize(
            excerpt.pixels, min(self.long_side / max(sides), self.short_side / min(sides))
        )

    def equalized(self, pixels: np.ndarray) -> np.ndarray:
        return equalize(pixels, self.clahe_clip, tiles=8)


Framing = WristWindow | WholeImage


def resize(pixels: np.ndarray, zoom: float) -> tuple[np.ndarray, Affine]:
    """The resized pixels, and the mapping onto them."""
    height, width = pixels.shape
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    onto = Affine.scaling(size[0] / width, size[1] / height)
    return cv2.resize(pixels, size, interpolation=method), onto
