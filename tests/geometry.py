"""Shapely and OpenCV as the references for rotated boxes."""

import cv2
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


def painted(box, side):
    """An image that is bright inside the box, drawn with OpenCV's own clockwise convention."""
    (cx, cy, w, h), angle = 4 * np.array(box[:4], float), box[4]
    corners = cv2.boxPoints(((cx - 0.5, cy - 0.5), (w, h), -angle))
    fine = np.zeros((4 * side, 4 * side), np.uint8)
    cv2.fillPoly(fine, [np.round(corners * 16).astype(np.int32)], 255, shift=4)
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA).astype(np.uint16) * 257


def bright_blob(values):
    """Its centre, the angle of its long axis, and its area at the full value of 255."""
    moments = cv2.moments(values.astype(np.float32))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    angle = -np.degrees(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2
    return centre, angle, moments["m00"] / 255


def degrees_between(axis, other):
    return abs((axis - other + 90) % 180 - 90)
