"""The direction of a limb from its edges, as models from before the finder were trained with."""

import math

import cv2
import numpy as np

SIZE = 96  # of the square that `limb_direction` takes
_OFFSETS = np.indices((SIZE, SIZE)) - (SIZE - 1) / 2
_RADIUS = np.hypot(*_OFFSETS) / SIZE
_NEARNESS = np.exp(-((_RADIUS / 0.3) ** 2) / 2) * (_RADIUS < 0.49)


def degrees_to_upright(pixels: np.ndarray, bone: np.ndarray, window: float) -> float:
    """The turn that makes the limb point up, judged from `window` sides around the upright bone."""
    reach = math.ceil(window * (bone[2:] - bone[:2]).max() / 2)
    offsets = np.arange(-reach, reach, max(reach // (2 * SIZE), 1))
    x, y = ((bone[:2] + bone[2:]) / 2).round().astype(int)
    square = pixels.take(y + offsets, 0, mode="clip").take(x + offsets, 1, mode="clip")
    direction = limb_direction(cv2.resize(square, (SIZE, SIZE), interpolation=cv2.INTER_AREA))
    return round(90 - direction)  # whole, so that another processor's last digit changes no crop


def limb_direction(surroundings: np.ndarray) -> float:
    """Degrees counter-clockwise from the right, in which the limb runs away from its shaft.

    Edges run along a limb, and most evenly on the side of the long bones.
    """
    smooth = cv2.GaussianBlur(surroundings.astype(np.float32), (0, 0), 1)
    gradient = cv2.Sobel(smooth, -1, 1, 0) - 1j * cv2.Sobel(smooth, -1, 0, 1)
    strength = np.abs(gradient) + 1e-9
    # Capped, so that a bangle or a marker does not outvote the bones.
    votes = -((gradient / strength) ** 2) * np.minimum(strength, np.quantile(strength, 0.8))
    votes *= _NEARNESS
    axis = np.angle(votes.sum()) / 2
    along = _OFFSETS[1] * np.cos(axis) - _OFFSETS[0] * np.sin(axis)
    ahead, behind = votes[along > 0], votes[along < 0]
    shaft = max(ahead, behind, key=lambda half: abs(half.sum()) / np.abs(half).sum())
    correction = np.angle(shaft.sum() * np.exp(-2j * axis)) / 2
    return float(np.degrees(axis + correction) + 180 * (shaft is ahead))
