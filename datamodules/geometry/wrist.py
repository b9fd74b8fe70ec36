"""Where a wrist is in an image, and how it lies."""

from dataclasses import dataclass

import numpy as np

from datamodules.geometry.mapping import Affine
from datamodules.images.image import View


@dataclass(frozen=True)
class Wrist:
    """In the square pixels of one image."""

    x: float  # the radiocarpal joint
    y: float
    direction: float  # from the forearm to the fingers, degrees counter-clockwise from the right
    size: float  # the side of the square wrist region: about 80 mm in an adult
    view: View = View.AP  # the likeliest of AP, LA and OBL
    view_is_sure: bool = False
    inverted: bool = False  # the bone is dark
    score: float = 1

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.x, self.y])

    @property
    def degrees_to_upright(self) -> float:
        return 90 - self.direction

    def region(self, sides: float = 1) -> np.ndarray:
        """The upright square x1, y1, x2, y2 of that many wrist sizes around the centre."""
        reach = self.size * sides / 2
        return np.concatenate([self.centre - reach, self.centre + reach])

    def to_upright(self, size: int, sides: float = 1) -> Affine:
        """Onto `size`×`size` pixels that span so many wrist sizes, with the fingers up."""
        return Affine.window(self.centre, self.size * sides, size, self.degrees_to_upright)
