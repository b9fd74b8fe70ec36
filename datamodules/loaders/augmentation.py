"""Random changes to training images, with boxes that follow."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import albumentations as A
import numpy as np

from datamodules.geometry.boxes import from_corners, to_corners
from datamodules.loaders.degradation import Degradation


@dataclass(frozen=True)
class Augmentation:
    """The flips and `transpose` are probabilities; the others are the largest changes."""

    horizontal_flip: float = 0
    vertical_flip: float = 0
    transpose: float = 0
    contrast: float = 0
    brightness: float = 0
    zoom: float = 0  # natural logarithm of the factor
    rotation: float = 0  # degrees
    degradation: Degradation = field(default_factory=Degradation)

    def draw_zoom(self, rng: np.random.Generator) -> float:
        return float(np.exp(rng.uniform(-self.zoom, self.zoom)))

    def draw_degrees(self, rng: np.random.Generator) -> float:
        return rng.uniform(-self.rotation, self.rotation)

    def flip_and_shade(
        self, grey: np.ndarray, boxes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Change a uint8 image and its (N, 5) rotated boxes. `rng` decides everything."""
        self._transform.set_random_seed(int(rng.integers(2**31)))
        # albumentations knows no rotated boxes, and counts keypoints from the first pixel's centre.
        changed = self._transform(image=grey, keypoints=to_corners(boxes).reshape(-1, 2) - 0.5)
        corners = np.asarray(changed["keypoints"], float).reshape(-1, 4, 2) + 0.5
        return np.ascontiguousarray(changed["image"]), from_corners(corners)

    @cached_property
    def _transform(self) -> Any:
        return A.Compose(
            [
                A.HorizontalFlip(p=self.horizontal_flip),
                A.VerticalFlip(p=self.vertical_flip),
                A.Transpose(p=self.transpose),
                A.RandomBrightnessContrast(self.brightness, self.contrast, p=0.8),
            ],
            keypoint_params=A.KeypointParams("xy", remove_invisible=False),
        )


@dataclass(frozen=True)
class CropAugmentation(Augmentation):
    min_jitter: float = 0  # of the crop's side; stage 1's measured error where that is larger
    view_dropout: float = 0  # the probability that a study loses one image
