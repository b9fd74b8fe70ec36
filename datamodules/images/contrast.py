"""Deterministic contrast normalisation, the same in training and prediction."""

import cv2
import numpy as np


def equalize(pixels: np.ndarray, clahe_clip: float | None, tiles: int) -> np.ndarray:
    """Stretch to uint8, then apply CLAHE on a tiles×tiles grid unless `clahe_clip` is None."""
    grey: np.ndarray = np.empty(pixels.shape, np.uint8)
    grey = cv2.normalize(pixels, grey, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return grey if clahe_clip is None else cv2.createCLAHE(clahe_clip, (tiles, tiles)).apply(grey)
