"""Parts of images, and boxes to draw over them, for a page's SVG."""

import base64
from typing import Any, NamedTuple

import cv2
import numpy as np

from datamodules.geometry.boxes import to_corners
from datamodules.images.contrast import equalize

PANEL_PIXELS = 256
CLOSE_UP_SIDES = 1.5  # bone sides
_HEAT_BGR, _HEAT_OPACITY = (140, 20, 255), 190


class Panel(NamedTuple):
    window: tuple[int, int, int, int]  # x, y, width, height in the image's pixels
    jpeg: str  # base64


def whole(pixels: np.ndarray) -> Panel:
    return _panel(pixels, np.array([0, 0, *pixels.shape[::-1]]))


def close_up(pixels: np.ndarray, box: np.ndarray, sides: float) -> Panel:
    return _panel(pixels, close_up_window(pixels, box, sides))


def close_up_window(pixels: np.ndarray, box: np.ndarray, sides: float) -> np.ndarray:
    """x1, y1, x2, y2 of a square around the rotated box, of that many times its longer side."""
    reach, limits = sides * box[2:4].max() / 2, np.array(pixels.shape[::-1])
    low = np.clip(box[:2] - reach, 0, limits - 1).astype(int)
    return np.concatenate([low, np.clip(box[:2] + reach, low + 1, limits).astype(int)])


def shrunk(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averaged down to that width and height, by halves first, which OpenCV does much faster."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def outlines(boxes: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """From each style's rotated boxes to the class and the points of SVG polygons."""
    return [
        (style, points(corners))
        for style, of_style in boxes.items()
        if len(of_style)
        for corners in to_corners(of_style)
    ]


def points(line: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in line.tolist())


def heat(values: np.ndarray, window: np.ndarray) -> dict[str, Any]:
    """A PNG that is as opaque as the values are high, and its place."""
    colour = np.full((*values.shape, 3), _HEAT_BGR)
    png = cv2.imencode(".png", np.dstack([colour, values * _HEAT_OPACITY]).astype(np.uint8))[1]
    place = np.concatenate([window[:2], window[2:] - window[:2]]).round(1).tolist()
    return {"window": place, "png": base64.b64encode(png.tobytes()).decode()}


def _panel(pixels: np.ndarray, window: np.ndarray) -> Panel:
    x1, y1, x2, y2 = window.tolist()
    part, zoom = pixels[y1:y2, x1:x2], PANEL_PIXELS / max(x2 - x1, y2 - y1)
    if zoom < 1:
        size = max(round(zoom * (x2 - x1)), 1), max(round(zoom * (y2 - y1)), 1)
        part = shrunk(part, size)
    jpeg = cv2.imencode(".jpg", equalize(part, None, 1), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return Panel((x1, y1, x2 - x1, y2 - y1), base64.b64encode(jpeg.tobytes()).decode())
