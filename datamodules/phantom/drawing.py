"""One phantom radiograph: outlines become attenuation, with texture, a fracture and noise."""

from typing import NamedTuple

import cv2
import numpy as np

from datamodules.geometry.boxes import similarity, transform_boxes, transform_points
from datamodules.images.image import View
from datamodules.phantom import anatomy

SCAPHOID_SHARE = 0.15  # of the picture's height
_SUBPIXEL_BITS = 4


class Phantom(NamedTuple):
    grey: np.ndarray  # uint8
    bone: np.ndarray  # (4,)
    fractures: np.ndarray  # (0, 5) or (1, 5)


def draw_wrist(
    view: View, height: int, mirrored: bool, fracture_visible: bool, rng: np.random.Generator
) -> Phantom:
    shape = (height, round(0.8 * height))
    unit = SCAPHOID_SHARE * height * rng.uniform(0.88, 1.12)
    centre = np.array(shape[::-1]) * rng.uniform(0.38, 0.62, 2)
    pose = similarity(centre, unit, rng.uniform(-15, 15)) @ np.diag([-1 if mirrored else 1, 1, 1])

    def place(carpal: anatomy.Carpal) -> np.ndarray:
        position = np.array([carpal.x, carpal.y]) + rng.normal(0, 0.02, 2)
        return pose @ similarity(position, rng.uniform(0.94, 1.06), rng.normal(carpal.degrees, 5))

    outlines = [
        transform_points(anatomy.long_bone_outline(bone), pose) for bone in anatomy.LONG_BONES[view]
    ]
    for carpal in anatomy.OTHER_CARPALS[view]:
        outlines.append(transform_points(anatomy.carpal_outline(carpal, rng), place(carpal)))
    scaphoid_pose = place(anatomy.SCAPHOID[view])
    outline = transform_points(anatomy.carpal_outline(anatomy.SCAPHOID[view], rng), scaphoid_pose)
    scaphoid = _bone_density(outline, shape, unit)

    fractures = np.empty((0, 5))
    if fracture_visible:
        line, box = _fracture(rng)
        gap = _blur(_stroke(transform_points(line, scaphoid_pose), shape, unit / 60), unit / 100)
        scaphoid *= 1 - rng.uniform(0.4, 0.8) * gap / gap.max()
        fractures = transform_boxes(box, scaphoid_pose)

    bones = scaphoid + sum(_bone_density(other, shape, unit) for other in outlines)
    grain = rng.standard_normal(shape, np.float32)
    trabeculae = _blur(grain, unit / 70) - _blur(grain, unit / 25)
    tissue = _blur(_fill(transform_points(anatomy.skin_outline(view), pose), shape), unit / 7)
    attenuation = 0.3 * tissue + 0.55 * bones * (1 + 0.11 * trabeculae / trabeculae.std())
    exposure = _blur(1 - np.exp(-rng.uniform(0.8, 1.2) * attenuation), unit / 120)
    noise = rng.uniform(0.005, 0.012) * rng.standard_normal(shape, np.float32)
    grey = (255 * (0.06 + exposure + noise)).clip(0, 255).astype(np.uint8)
    return Phantom(grey, np.hstack([outline.min(axis=0), outline.max(axis=0)]), fractures)


def _fracture(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A ragged line across the scaphoid, and the box round it, in the bone's own frame."""
    frame = similarity((rng.uniform(-0.2, 0.2), 0), degrees=rng.uniform(65, 115))
    line = np.column_stack([np.linspace(-0.3, 0.3, 9), rng.normal(0, 0.014, 9)])
    return transform_points(line, frame), transform_boxes(np.array([[0, 0, 0.52, 0.21, 0]]), frame)


def _bone_density(outline: np.ndarray, shape: tuple[int, int], unit: float) -> np.ndarray:
    """Thicker towards the middle, with a bright cortex."""
    inside = _fill(outline, shape)
    x, y, w, h = cv2.boundingRect((inside > 0).view(np.uint8))
    if w and h:
        part = inside[max(y - 1, 0) : y + h + 1, max(x - 1, 0) : x + w + 1]
        depth = cv2.distanceTransform((part > 0.5).view(np.uint8), cv2.DIST_L2, 3)
        depth = depth.clip(max=unit) / unit
        part *= 0.5 + 0.35 * np.tanh(depth / 0.15) + 0.45 * np.exp(-depth / 0.035)
    return inside


def _fill(outline: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [_fixed_point(outline)], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas / np.float32(255)


def _stroke(line: np.ndarray, shape: tuple[int, int], width: float) -> np.ndarray:
    canvas = np.zeros(shape, np.uint8)
    thickness = max(round(width), 1)
    cv2.polylines(canvas, [_fixed_point(line)], False, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas / np.float32(255)


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round((points - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)


def _blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)
