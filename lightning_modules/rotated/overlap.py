"""The overlap of rotated boxes, written once for both devices, and its CPU loops.

Box B is moved into A's frame, where A is [-w, w] × [-h, h]. The shared area is the absolute sum,
over B's edges, of ∫ clamp(y, -h, h) dx with x clipped to [-w, w]. That needs no polygon.

The loops stand in this file because Numba's cache notices changes to a loop's own file only.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import float64, njit
from numba.extending import register_jitable

# x, y, half of w, half of h, cos, sin and the bounding circle's radius, in float64: a sliver's
# width can be a billionth of its length.
Box = tuple[float, float, float, float, float, float, float]
BOX_FIELDS = 7
_ROUNDING = 1e-10  # the edges of boxes that are apart cancel only to about this IoU
_geometry = register_jitable(error_model="numpy", forceinline=True)


@_geometry
def prepare(row: Any) -> Box:
    """From cx, cy, w, h, angle. A box that is empty or not finite becomes a point."""
    x, y, w, h = float64(row[0]), float64(row[1]), float64(row[2]) / 2, float64(row[3]) / 2
    degrees = float64(row[4])
    if not (w > 0 and h > 0 and abs(x) + abs(y) + w + h + abs(degrees) < math.inf):
        x = y = w = h = degrees = 0.0
    radians = degrees % 360 * (math.pi / 180)
    return x, y, w, h, math.cos(radians), math.sin(radians), math.sqrt(w * w + h * h)


@_geometry
def load(table: Any, i: int) -> Box:
    """Tables of prepared boxes are (BOX_FIELDS, N), so that loops over boxes vectorise."""
    return table[0, i], table[1, i], table[2, i], table[3, i], table[4, i], table[5, i], table[6, i]


@_geometry
def store(table: Any, i: int, box: Box) -> None:
    for field in range(BOX_FIELDS):
        table[field, i] = box[field]


@_geometry
def near(a: Box, b: Box) -> bool:
    dx, dy, reach = b[0] - a[0], b[1] - a[1], a[6] + b[6]
    return dx * dx + dy * dy < reach * reach


@_geometry
def _clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@_geometry
def _edge_area(x: float, y: float, dx: float, slope: float, w: float, h: float) -> float:
    """The integral along the edge that starts at (x, y) and runs dx further."""
    start, end = _clamp(x, w), _clamp(x + dx, w)
    y_start, y_end = y + slope * (start - x), y + slope * (end - x)
    inner_start, inner_end = _clamp(y_start, h), _clamp(y_end, h)
    # The mean of the clamped height, as the share of the rise before, inside and after the band.
    rise = (
        inner_start * (inner_start - y_start)
        + (inner_end + inner_start) / 2 * (inner_end - inner_start)
        + inner_end * (y_end - inner_end)
    )
    mean = inner_start if inner_start == inner_end else rise / (y_end - y_start)
    return (end - start) * mean


@_geometry
def _in_frame(a: Box, b: Box) -> tuple[float, float, float, float]:
    """B's centre, and the cosine and sine of its angle, in A's frame."""
    dx, dy, cos, sin = b[0] - a[0], b[1] - a[1], a[4], a[5]
    return (
        dx * cos - dy * sin,
        dx * sin + dy * cos,
        b[4] * cos + b[5] * sin,
        b[5] * cos - b[4] * sin,
    )


@_geometry
def iou(a: Box, b: Box) -> float:
    x, y, cos, sin = _in_frame(a, b)
    w, h = a[2], a[3]
    ux, uy, vx, vy = cos * b[2], -sin * b[2], sin * b[3], cos * b[3]
    # A vertical edge has no width, so any finite slope serves.
    u_slope, v_slope = -sin / (cos if cos != 0 else 1.0), cos / (sin if sin != 0 else 1.0)
    shared = abs(
        _edge_area(x - ux - vx, y - uy - vy, 2 * ux, u_slope, w, h)
        + _edge_area(x + ux - vx, y + uy - vy, 2 * vx, v_slope, w, h)
        + _edge_area(x + ux + vx, y + uy + vy, -2 * ux, u_slope, w, h)
        + _edge_area(x - ux + vx, y - uy + vy, -2 * vx, v_slope, w, h)
    )
    area_a, area_b = 4 * w * h, 4 * b[2] * b[3]
    shared = min(shared, min(area_a, area_b))
    union = area_a + area_b - shared
    return shared / union if shared > _ROUNDING * union else 0.0


@_geometry
def suppresses(a: Box, b: Box, threshold: float) -> bool:
    """Whether IoU > threshold. Cheap upper bounds settle most pairs."""
    if not near(a, b):
        return False
    x, y, cos, sin = _in_frame(a, b)
    reach_x, reach_y = abs(cos) * b[2] + abs(sin) * b[3], abs(sin) * b[2] + abs(cos) * b[3]
    across_x = max(min(x + reach_x, a[2]) - max(x - reach_x, -a[2]), 0.0)
    across_y = max(min(y + reach_y, a[3]) - max(y - reach_y, -a[3]), 0.0)
    area_a, area_b = 4 * a[2] * a[3], 4 * b[2] * b[3]
    most = min(across_x * across_y, area_b)
    return most > threshold * (area_a + area_b - most) and iou(a, b) > threshold


def _cpu_loop(function: Callable) -> Callable:
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return njit(function, nogil=True, error_model="numpy")


@_cpu_loop
def pairwise_iou(a: np.ndarray, b: np.ndarray, ious: np.ndarray) -> None:
    """Fill `ious` (N, M), whose longer side should be M."""
    table = np.empty((BOX_FIELDS, len(b)))
    for j in range(len(b)):
        store(table, j, prepare(b[j]))
    for i in range(len(a)):
        box = prepare(a[i])
        for j in range(len(b)):
            other = load(table, j)
            ious[i, j] = iou(box, other) if near(box, other) else 0.0


@register_jitable
def _grid_cells(table: np.ndarray) -> tuple[np.ndarray, int]:
    """Each box's cell, and the row length, of a grid on which near boxes are neighbours.

    The grid has an empty border, and about as many cells as boxes at the most.
    """
    x, y = table[0] - table[0].min(), table[1] - table[1].min()
    size = max(2 * table[6].max(), max(x.max(), y.max()) / math.sqrt(len(x)), 1e-30)
    row_length = int(x.max() / size) + 3
    return ((y / size).astype(np.int64) + 1) * row_length + (x / size).astype(
        np.int64
    ) + 1, row_length


@_cpu_loop
def suppress(boxes: np.ndarray, orders: np.ndarray, threshold: float, kept: np.ndarray) -> None:
    """Write each image's kept indices into `kept` (P, max_boxes). `orders` are best first."""
    table = np.empty((BOX_FIELDS, boxes.shape[1]))
    older = np.empty(boxes.shape[1], np.int64)
    for image in range(len(boxes)):
        for rank, index in enumerate(orders[image]):
            store(table, rank, prepare(boxes[image, index]))
        cells, row_length = _grid_cells(table)
        # Each cell's kept boxes form a chain: its newest one, then `older` ones, then -1.
        newest = np.full(cells.max() + row_length + 2, -1)
        count = 0
        for rank, cell in enumerate(cells):
            box, survives = load(table, rank), True
            for row in (0, -row_length, row_length):
                for column in (0, -1, 1):
                    other = newest[cell + row + column]
                    while survives and other >= 0:
                        survives = not suppresses(load(table, other), box, threshold)
                        other = older[other]
            if survives:
                older[rank], newest[cell] = newest[cell], rank
                kept[image, count] = orders[image, rank]
                count += 1
                if count == kept.shape[1]:
                    break
