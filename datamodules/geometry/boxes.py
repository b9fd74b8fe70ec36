"""Box geometry on NumPy arrays.

Coordinates are continuous pixels with the origin at the image's top-left corner, so the first
pixel's centre is (0.5, 0.5). An upright box is (x1, y1, x2, y2). A rotated box is
(cx, cy, w, h, angle), in degrees counter-clockwise on screen.
"""

import math

import numpy as np

UPRIGHT_COLUMNS = ["bone_x1", "bone_y1", "bone_x2", "bone_y2"]
ROTATED_COLUMNS = ["cx", "cy", "w", "h", "angle"]


def canonical(boxes: np.ndarray) -> np.ndarray:
    """The same (N, 5) boxes with w >= h and the angle in [-90, 90)."""
    cx, cy, w, h, angle = boxes.T
    # The second modulo catches a tiny negative that the first rounds up to 180.
    angle = (np.where(w < h, angle + 90, angle) + 90) % 180 % 180 - 90
    return np.stack([cx, cy, np.maximum(w, h), np.minimum(w, h), angle], axis=-1)


def upright_to_rotated(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) to (N, 5), at angle 0."""
    low, high = boxes[:, :2], boxes[:, 2:]
    return np.column_stack([(low + high) / 2, high - low, np.zeros(len(boxes))])


def to_corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 5) to (N, 4, 2). The edge from the first corner to the second has length w."""
    radians = np.deg2rad(boxes[:, 4])
    cos, sin = np.cos(radians), np.sin(radians)
    along = np.column_stack([cos, -sin]) * boxes[:, 2:3] / 2
    across = np.column_stack([sin, cos]) * boxes[:, 3:4] / 2
    offsets = np.stack([-along - across, along - across, along + across, across - along], axis=1)
    return boxes[:, None, :2] + offsets


def upright_box(points: np.ndarray) -> np.ndarray:
    """(..., K, 2) to the upright box around them (..., 4)."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def from_corners(corners: np.ndarray) -> np.ndarray:
    """Rectangles' corners (N, 4, 2), in order around the edge, to canonical boxes (N, 5)."""
    along, across = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]
    angle = np.rad2deg(np.arctan2(-along[:, 1], along[:, 0]))
    sides = np.hypot(*along.T), np.hypot(*across.T)
    return canonical(np.column_stack([corners.mean(axis=1), *sides, angle]))


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Move (..., 2) points by a 3×3 affine matrix."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def transform_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Move (N, 5) boxes by a 3×3 matrix that keeps right angles: shift, turn, mirror, zoom."""
    return from_corners(transform_points(to_corners(boxes), matrix))


def similarity(
    shift: tuple[float, float] | np.ndarray = (0, 0), zoom: float = 1, degrees: float = 0
) -> np.ndarray:
    """The 3×3 matrix that zooms and turns about the origin, then shifts."""
    radians = math.radians(degrees)
    cos, sin = zoom * math.cos(radians), zoom * math.sin(radians)
    return np.array([[cos, sin, shift[0]], [-sin, cos, shift[1]], [0, 0, 1]])
