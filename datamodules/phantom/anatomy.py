"""The phantom's outlines. The unit is the scaphoid's length; fingers point up."""

from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import similarity, transform_points
from datamodules.images.image import View


class Carpal(NamedTuple):
    x: float
    y: float
    length: float
    width: float
    degrees: float
    waist: float = 0


class LongBone(NamedTuple):
    """It runs from its head at the wrist to a far end, and narrows to its shaft."""

    head: tuple[float, float]
    end: tuple[float, float]
    head_width: float
    shaft_width: float


WRIST_SIZE = 3.2  # the side of the wrist region: 80 mm, for a scaphoid of 25 mm
RADIOCARPAL_JOINT = {
    View.AP: (-0.05, 0.6),
    View.LA: (0.08, 0.62),
    View.OBL: (-0.02, 0.6),
    View.SCAPHOID: (-0.05, 0.6),
}
ULNAR_DEVIATION = -18  # degrees by which the hand turns about the capitate, in the scaphoid view

SCAPHOID = {
    View.AP: Carpal(-0.55, 0.1, 1, 0.48, -55, waist=0.28),
    View.LA: Carpal(-0.18, 0.02, 1, 0.46, -45, waist=0.28),
    View.OBL: Carpal(-0.5, 0.08, 1.04, 0.46, -50, waist=0.3),
    View.SCAPHOID: Carpal(-0.5, 0.05, 1.18, 0.46, -68, waist=0.3),  # seen at its full length
}
OTHER_CARPALS = {
    View.AP: [
        Carpal(0.12, 0.4, 0.6, 0.48, 5),  # lunate
        Carpal(0.68, 0.12, 0.6, 0.42, 45),  # triquetrum
        Carpal(0.82, 0.2, 0.34, 0.3, 80),  # pisiform
        Carpal(-0.03, -0.35, 0.88, 0.48, 90),  # capitate
        Carpal(0.5, -0.45, 0.7, 0.46, 70),  # hamate
        Carpal(-0.52, -0.62, 0.42, 0.36, 70),  # trapezoid
        Carpal(-0.98, -0.55, 0.52, 0.44, 40),  # trapezium
    ],
    View.LA: [
        Carpal(0.12, 0.42, 0.62, 0.42, 0),  # lunate
        Carpal(0.32, 0.08, 0.46, 0.36, 60),  # triquetrum
        Carpal(0.14, -0.42, 0.88, 0.5, 90),  # capitate
        Carpal(-0.72, -0.6, 0.5, 0.42, 30),  # trapezium
    ],
    View.OBL: [
        Carpal(0.12, 0.41, 0.58, 0.46, 5),  # lunate
        Carpal(0.56, 0.1, 0.54, 0.4, 50),  # triquetrum
        Carpal(0.36, 0.06, 0.34, 0.3, 80),  # pisiform
        Carpal(0.04, -0.38, 0.88, 0.5, 90),  # capitate
        Carpal(0.38, -0.46, 0.68, 0.44, 75),  # hamate
        Carpal(-0.38, -0.64, 0.42, 0.38, 70),  # trapezoid
        Carpal(-0.9, -0.6, 0.52, 0.44, 35),  # trapezium
    ],
}
LONG_BONES = {  # the radius, the ulna, then the metacarpals
    View.AP: [
        LongBone((-0.32, 0.7), (-0.25, 6), 1.35, 0.58),
        LongBone((0.74, 0.76), (0.7, 6), 0.68, 0.42),
        LongBone((-1.15, -0.82), (-2.1, -2.3), 0.52, 0.34),
        LongBone((-0.52, -0.88), (-0.85, -3.4), 0.5, 0.3),
        LongBone((-0.04, -0.86), (-0.08, -3.4), 0.46, 0.3),
        LongBone((0.38, -0.86), (0.62, -3.2), 0.38, 0.25),
        LongBone((0.74, -0.8), (1.25, -2.9), 0.4, 0.26),
    ],
    View.LA: [
        LongBone((0.05, 0.68), (0.1, 6), 0.95, 0.5),
        LongBone((0.25, 0.8), (0.3, 6), 0.55, 0.38),
        LongBone((-0.85, -0.86), (-1.6, -2.3), 0.48, 0.32),
        LongBone((0.05, -0.92), (0, -3.4), 0.5, 0.3),
        LongBone((0.25, -0.9), (0.35, -3.2), 0.42, 0.27),
    ],
    View.OBL: [
        LongBone((-0.2, 0.7), (-0.14, 6), 1.2, 0.55),
        LongBone((0.56, 0.78), (0.52, 6), 0.62, 0.4),
        LongBone((-1.06, -0.86), (-1.9, -2.3), 0.5, 0.33),
        LongBone((-0.36, -0.9), (-0.6, -3.4), 0.5, 0.3),
        LongBone((0, -0.88), (-0.04, -3.4), 0.46, 0.3),
        LongBone((0.3, -0.88), (0.42, -3.2), 0.38, 0.25),
        LongBone((0.54, -0.82), (0.86, -2.9), 0.4, 0.26),
    ],
}
_SKIN_HEIGHTS = [7, 1.5, 0.4, -1, -2.4, -5]
_SKIN_EDGES = {
    View.AP: ([-1.5, -1.3, -1.35, -1.9, -2.6, -1.4], [1.6, 1.4, 1.35, 1.55, 1.7, 1.7]),
    View.LA: ([-1.1, -0.9, -1.05, -1.5, -2.05, -0.6], [1.1, 0.9, 0.85, 0.8, 0.8, 0.7]),
    View.OBL: ([-1.3, -1.1, -1.2, -1.75, -2.4, -1.1], [1.4, 1.2, 1.15, 1.2, 1.3, 1.3]),
    View.SCAPHOID: ([-1.5, -1.3, -1.35, -1.65, -1.9, 0.1], [1.6, 1.4, 1.4, 1.9, 2.5, 3.2]),
}


def _deviated(x: float, y: float) -> tuple[float, float]:
    x, y = transform_points(np.array([x, y]), similarity(degrees=ULNAR_DEVIATION))
    return x, y


# The scaphoid view is the frontal one with the hand turned towards the ulna.
OTHER_CARPALS[View.SCAPHOID] = [
    Carpal(*_deviated(bone.x, bone.y), bone.length, bone.width, bone.degrees + ULNAR_DEVIATION)
    for bone in OTHER_CARPALS[View.AP]
]
LONG_BONES[View.SCAPHOID] = LONG_BONES[View.AP][:2] + [
    bone._replace(head=_deviated(*bone.head), end=_deviated(*bone.end))
    for bone in LONG_BONES[View.AP][2:]
]


def carpal_outline(carpal: Carpal, rng: np.random.Generator) -> np.ndarray:
    """A rounded, slightly uneven outline (N, 2) about the origin, with its length along x."""
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    bumps = 1 + sum(0.03 * np.cos(k * turn + rng.uniform(0, 2 * np.pi)) for k in (3, 4, 5))
    x, y = (np.sign(t) * np.abs(t) ** 0.8 * bumps for t in (np.cos(turn), np.sin(turn)))
    y = y * (1 - carpal.waist * np.exp(-((x / 0.35) ** 2))) + carpal.waist * (x**2 - 0.3)
    return np.column_stack([x * carpal.length, y * carpal.width]) / 2


def long_bone_outline(bone: LongBone) -> np.ndarray:
    axis = np.subtract(bone.end, bone.head)
    length = np.hypot(*axis)
    along = np.linspace(0, 1, 40) ** 2 * length
    width = bone.shaft_width + (bone.head_width - bone.shaft_width) * np.exp(-((along / 0.8) ** 2))
    rounding = (np.minimum(along, length - along) / 0.18).clip(0, 1) ** 0.3
    spine = bone.head + along[:, None] * axis / length
    across = (width * rounding / 2)[:, None] * [-axis[1], axis[0]] / length
    return np.vstack([spine + across, (spine - across)[::-1]])


def skin_outline(view: View) -> np.ndarray:
    left, right = (np.column_stack([edge, _SKIN_HEIGHTS]) for edge in _SKIN_EDGES[view])
    return np.vstack([left, right[::-1]])
