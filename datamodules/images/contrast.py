"""Deterministic contrast normalisation, the same in training and prediction."""

import cv2
import numpy as np

_FLOOR = 0.5  # of the mean variance
_LEVELS = 56  # grey levels to a deviation


def equalize(pixels: np.ndarray, clahe_clip: float | None, tiles: int) -> np.ndarray:
    """Stretch to uint8, then apply CLAHE on a tiles×tiles grid unless `clahe_clip` is None."""
    grey: np.ndarray = np.empty(pixels.shape, np.uint8)
    grey = cv2.normalize(pixels, grey, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return grey if clahe_clip is None else cv2.createCLAHE(clahe_clip, (tiles, tiles)).apply(grey)


def normalize_locally(pixels: np.ndarray, reach: float) -> np.ndarray:
    """To uint8: each pixel's distance from the mean within `reach` pixels, in their deviations.

    Unlike CLAHE's small histograms, it changes only a little when the image does.
    """
    grey = pixels.astype(np.float32) - np.float32(pixels.min())  # a flat image stays exactly flat
    detail = grey - cv2.GaussianBlur(grey, (0, 0), reach)
    variance = cv2.GaussianBlur(detail**2, (0, 0), reach)
    # The floor keeps the noise of a flat background from being amplified.
    deviation = np.sqrt(variance + _FLOOR * variance.mean() + 1e-12)
    return (128 + _LEVELS * detail / deviation).clip(0, 255).round().astype(np.uint8)
