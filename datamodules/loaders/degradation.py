"""Random changes of look, such as another hospital's detector and processing bring."""

from dataclasses import dataclass

import cv2
import numpy as np

from datamodules.images.radiograph import WHITE

_SHARE = 0.4  # of the images that get each change


@dataclass(frozen=True)
class Degradation:
    """Each value is the largest change; 0 switches it off."""

    gamma: float = 0  # natural logarithm of the exponent
    blur: float = 0  # standard deviation, in pixels
    sharpen: float = 0  # the weight of an unsharp mask
    noise: float = 0  # standard deviation, as a share of the range
    resolution: float = 0  # the share of the side that is lost, and restored by interpolation

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Any grey image to float32 in [0, 1]. It comes before CLAHE, as a detector does."""
        grey = pixels.astype(np.float32)
        grey = (grey - grey.min()) / max(np.ptp(grey), 1e-6)

        def draw(largest: float) -> float:
            return rng.uniform(0, largest) if rng.random() < _SHARE else 0

        grey **= float(np.exp(rng.uniform(-self.gamma, self.gamma)))
        if lost := draw(self.resolution):
            small = cv2.resize(grey, None, fx=1 - lost, fy=1 - lost, interpolation=cv2.INTER_AREA)
            grey = cv2.resize(small, grey.shape[::-1])
        if sigma := draw(self.blur):
            grey = cv2.GaussianBlur(grey, (0, 0), sigma)
        if weight := draw(self.sharpen):
            grey = grey + weight * (grey - cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.7, 4)))
        if deviation := draw(self.noise):
            grey = grey + deviation * rng.standard_normal(grey.shape, np.float32)
        return grey.clip(0, 1)


def with_noise(pixels: np.ndarray) -> np.ndarray:
    """Up to half a level of 8 bits, by which a 12-bit original differs from its copy."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, pixels.shape) * WHITE / 255
    return (pixels + noise).clip(0, WHITE).round().astype(np.uint16)
