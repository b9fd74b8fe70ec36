"""Shapely as the reference for rotated boxes."""

import numpy as np
from shapely import affinity
from shapely.geometry import box as rectangle


def polygon(box):
    cx, cy, w, h, angle = map(float, box)
    # Shapely's y axis points up, so counter-clockwise on screen is its negative angle.
    turned = affinity.rotate(rectangle(-w / 2, -h / 2, w / 2, h / 2), -angle, origin=(0, 0))
    return affinity.translate(turned, cx, cy)


def reference_iou(a, b):
    first, second = polygon(a), polygon(b)
    shared = first.intersection(second).area
    return shared / (first.area + second.area - shared)


def random_boxes(rng, count, extent=100, sides=(3, 50)):
    centres, angles = rng.uniform(0, extent, (count, 2)), rng.uniform(-180, 180, count)
    return np.column_stack([centres, rng.uniform(*sides, (count, 2)), angles])
