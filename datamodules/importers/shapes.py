"""What importers yield: outlines in an image's pixels, under the tool's own class names."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from datamodules.geometry.boxes import canonical, from_corners, to_corners


class Shape(NamedTuple):
    label: str
    points: np.ndarray | None  # (N, 2); None for a kind of mark that has no outline


class Annotation(NamedTuple):
    """All that was drawn on one image."""

    image: str
    shapes: list[Shape]
    size: tuple[float, float] | None = None  # the width and height that the file states
    relative: bool = False  # points are shares of the width and the height
    complete: bool = True  # False where nobody looked for fractures


def points(values: Any) -> np.ndarray:
    """Numbers or their text, flat or in pairs, to (N, 2)."""
    found = np.array(values, float).reshape(-1, 2)
    if len(found) == 0 or not np.isfinite(found).all():
        raise ValueError(f"{values} are no points")
    return found


def rectangle(opposite_corners: Any, clockwise: Any = 0) -> np.ndarray:
    """The corners of an upright rectangle, after a turn in degrees about its centre."""
    first, second = points(opposite_corners)
    box = [*(first + second) / 2, *abs(second - first), -float(clockwise)]
    return points(to_corners(np.array([box]))[0])


def smallest_box(outline: np.ndarray) -> np.ndarray:
    """The rotated box around it, to a thousandth."""
    # By its corners, since OpenCV's angle changes between versions. Centred, for float32's sake.
    centre = outline.mean(axis=0)
    corners = cv2.boxPoints(cv2.minAreaRect((outline - centre).astype(np.float32))) + centre
    return canonical(from_corners(corners[None]).round(3))[0].round(3)
