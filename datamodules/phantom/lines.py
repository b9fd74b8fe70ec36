"""Fracture lines and their look-alikes. The unit is the scaphoid's length."""

from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import similarity, transform_boxes, transform_points
from datamodules.phantom.anatomy import LongBone


class Line(NamedTuple):
    points: np.ndarray  # (N, 2)
    width: float
    depth: float  # the share of the bone's density that is missing along it


def scaphoid_fracture(hairline: bool, rng: np.random.Generator) -> tuple[Line, np.ndarray]:
    """A ragged line from cortex to cortex, and its box (1, 5), in the bone's own frame."""
    frame = similarity((rng.uniform(-0.2, 0.2), 0), degrees=rng.uniform(65, 115))
    points = transform_points(_ragged(0.3, 0.014, rng), frame)
    box = transform_boxes(np.array([[0, 0, 0.52, 0.21, 0]]), frame)
    if hairline:
        return Line(points, rng.uniform(1 / 90, 1 / 60), rng.uniform(0.15, 0.52)), box
    return Line(points, 1 / 60, rng.uniform(0.4, 0.8)), box


def vascular_channel(rng: np.random.Generator) -> Line:
    """A smooth, short curve at any angle, in a carpal's own frame."""
    along = np.linspace(-1, 1, 12) * rng.uniform(0.06, 0.15)
    curve = np.column_stack([along, rng.uniform(-2.5, 2.5) * along**2])
    frame = similarity(rng.uniform(-1, 1, 2) * [0.3, 0.1], degrees=rng.uniform(0, 180))
    return Line(
        transform_points(curve, frame), rng.uniform(1 / 90, 1 / 60), rng.uniform(0.13, 0.38)
    )


def radius_fracture(radius: LongBone, rng: np.random.Generator) -> Line:
    """A plain break across the distal radius, in the wrist's frame."""
    centre = np.add(radius.head, (0, rng.uniform(0.2, 0.7)))
    frame = similarity(centre, degrees=rng.uniform(-20, 20))
    points = transform_points(_ragged(0.6 * radius.head_width, 0.03, rng), frame)
    return Line(points, rng.uniform(1 / 60, 1 / 30), rng.uniform(0.4, 0.8))


def _ragged(reach: float, roughness: float, rng: np.random.Generator) -> np.ndarray:
    return np.column_stack([np.linspace(-reach, reach, 9), rng.normal(0, roughness, 9)])
