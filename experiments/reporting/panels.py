"""Parts of pictures, and boxes to draw over them, for a page's SVG."""

import base64
from typing import NamedTuple

import cv2
import numpy as np

from datamodules.boxes import to_corners
from datamodules.contrast import equalize

PANEL_PIXELS = 256


class Panel(NamedTuple):
    window: tuple[int, int, int, int]  # x, y, width, height in the picture's pixels
    jpeg: str  # base64


def whole(pixels: np.ndarray) -> Panel:
    return _panel(pixels, np.zeros(2), np.array(pixels.shape[::-1]))


def close_up(pixels: np.ndarray, box: np.ndarray, sides: float) -> Panel:
    """A square round the rotated box, of that many times its longer side."""
    reach = sides * box[2:4].max() / 2
    return _panel(pixels, box[:2] - reach, box[:2] + reach)


def outlines(boxes: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """From each style's rotated boxes to the class and the points of SVG polygons."""
    return [
        (style, " ".join(f"{x:.1f},{y:.1f}" for x, y in corners))
        for style, of_style in boxes.items()
        if len(of_style)
        for corners in to_corners(of_style).tolist()
    ]


def _panel(pixels: np.ndarray, low: np.ndarray, high: np.ndarray) -> Panel:
    limits = np.array(pixels.shape[::-1])
    x1, y1 = np.clip(low, 0, limits - 1).astype(int).tolist()
    x2, y2 = np.clip(high, [x1 + 1, y1 + 1], limits).astype(int).tolist()
    part, zoom = pixels[y1:y2, x1:x2], PANEL_PIXELS / max(x2 - x1, y2 - y1)
    if zoom < 1:
        size = max(round(zoom * (x2 - x1)), 1), max(round(zoom * (y2 - y1)), 1)
        part = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", equalize(part, None, 1), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return Panel((x1, y1, x2 - x1, y2 - y1), base64.b64encode(jpeg.tobytes()).decode())
