"""Outlines and lines, in pixels, to float32 maps."""

import cv2
import numpy as np

_SUBPIXEL_BITS = 4
_WIDEST_KERNEL = 4  # a standard deviation, in pixels


def fill(outline: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [_fixed_point(outline)], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas / np.float32(255)


def soft_line(line: np.ndarray, shape: tuple[int, int], width: float) -> np.ndarray:
    """1 along the line's middle."""
    canvas = np.zeros(shape, np.uint8)
    thickness = max(round(width), 1)
    cv2.polylines(canvas, [_fixed_point(line)], False, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    soft = blur(canvas / np.float32(255), 0.6 * width)
    return soft / max(soft.max(), 1e-6)


def bone_density(outline: np.ndarray, shape: tuple[int, int], unit: float) -> np.ndarray:
    """Thicker towards the middle, with a bright cortex."""
    inside = fill(outline, shape)
    x, y, w, h = cv2.boundingRect((inside > 0).view(np.uint8))
    if w and h:
        part = inside[max(y - 1, 0) : y + h + 1, max(x - 1, 0) : x + w + 1]
        depth = cv2.distanceTransform((part > 0.5).view(np.uint8), cv2.DIST_L2, 3)
        depth = depth.clip(max=unit) / unit
        part *= 0.5 + 0.35 * np.tanh(depth / 0.15) + 0.45 * np.exp(-depth / 0.035)
    return inside


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A wide blur is made on a smaller copy, which is many times quicker."""
    step = int(sigma / _WIDEST_KERNEL)
    if step < 2:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), image.shape[::-1])


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round((points - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
