"""What importers yield: outlines in an image's pixels, under the tool's own class names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np

from datamodules.geometry.boxes import canonical, from_corners, to_corners

# What tools record of any mark. They are no findings.
_BOOKKEEPING = {
    *("occluded", "rotation", "track_id", "keyframe", "outside", "z_order"),
    *("username", "score", "confidence"),
}


class Remark(NamedTuple):
    """A tag, an attribute, a choice or a note."""

    name: str
    value: str = "true"


class Shape(NamedTuple):
    label: str
    points: np.ndarray  # (N, 2)
    remarks: tuple[Remark, ...] = ()
    score: float | None = None  # only a model's proposal has one


class Annotation(NamedTuple):
    """All that was drawn on one image, and said of it."""

    image: str
    shapes: list[Shape]
    size: tuple[float, float] | None = None  # the width and height that the file states
    relative: bool = False  # points are shares of the width and the height
    complete: bool = True  # False where nobody looked for fractures
    confirmed: bool = False  # a person submitted it, so it counts even with no mark
    remarks: tuple[Remark, ...] = ()


def remarks(values: Mapping[str, Any]) -> tuple[Remark, ...]:
    """One for each answer, also in nested lists."""

    def answers(value: Any) -> list[str]:
        if isinstance(value, list):
            return [answer for item in value for answer in answers(item)]
        return [] if value is None else [str(value).strip()]

    named = ((name, value) for name, value in values.items() if name not in _BOOKKEEPING)
    return tuple(Remark(name, text) for name, value in named for text in answers(value) if text)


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
