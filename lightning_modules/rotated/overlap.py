"""Compiled IoU and greedy suppression of rotated boxes, without polygons."""

import math

import numpy as np
from numba import njit


@njit(cache=True)
def _clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@njit(cache=True)
def _edge_area(x0: float, y0: float, x1: float, y1: float, w: float, h: float) -> float:
    """∫ clamp(y, -h, h) dx along one edge, with x clipped to [-w, w]."""
    start, end = _clamp(x0, w), _clamp(x1, w)
    if start == end:
        return 0.0
    slope = (y1 - y0) / (x1 - x0)
    y_start, y_end = y0 + slope * (start - x0), y0 + slope * (end - x0)
    low, high = min(y_start, y_end), max(y_start, y_end)
    inner_low, inner_high = _clamp(low, h), _clamp(high, h)
    if inner_low == inner_high:
        return (end - start) * inner_low
    inside = (inner_high - inner_low) * (inner_high + inner_low) / 2
    return (end - start) * (inside + h * (high - inner_high) - h * (inner_low - low)) / (high - low)


@njit(cache=True)
def _iou(a: np.ndarray, b: np.ndarray) -> float:
    dx, dy = b[0] - a[0], b[1] - a[1]
    reach = (math.hypot(a[2], a[3]) + math.hypot(b[2], b[3])) / 2
    if not (dx * dx + dy * dy < reach * reach and min(a[2], a[3], b[2], b[3]) > 0):
        return 0.0
    cos, sin = math.cos(math.radians(a[4])), math.sin(math.radians(a[4]))
    x, y = dx * cos - dy * sin, dx * sin + dy * cos
    cos, sin = math.cos(math.radians(b[4] - a[4])), math.sin(math.radians(b[4] - a[4]))
    ux, uy, vx, vy = cos * b[2] / 2, -sin * b[2] / 2, sin * b[3] / 2, cos * b[3] / 2
    w, h = a[2] / 2, a[3] / 2
    shared = abs(
        _edge_area(x - ux - vx, y - uy - vy, x + ux - vx, y + uy - vy, w, h)
        + _edge_area(x + ux - vx, y + uy - vy, x + ux + vx, y + uy + vy, w, h)
        + _edge_area(x + ux + vx, y + uy + vy, x - ux + vx, y - uy + vy, w, h)
        + _edge_area(x - ux + vx, y - uy + vy, x - ux - vx, y - uy - vy, w, h)
    )
    iou = shared / (a[2] * a[3] + b[2] * b[3] - shared)
    return min(iou, 1.0) if iou > 0 else 0.0


@njit(cache=True)
def pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    ious = np.empty((len(a), len(b)), np.float32)
    for i in range(len(a)):
        for j in range(len(b)):
            ious[i, j] = _iou(a[i], b[j])
    return ious


@njit(cache=True)
def suppress(boxes: np.ndarray, orders: np.ndarray, threshold: float, limit: int) -> np.ndarray:
    kept = np.full((len(boxes), limit), -1, np.int64)
    for picture in range(len(boxes)):
        count = 0
        for index in orders[picture]:
            if count == limit:
                break
            for other in kept[picture, :count]:
                if _iou(boxes[picture, other], boxes[picture, index]) > threshold:
                    break
            else:
                kept[picture, count] = index
                count += 1
    return kept
