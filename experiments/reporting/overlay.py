"""A study's answer drawn on its pictures: for each view, the whole picture and a close-up."""

import textwrap
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from datamodules.geometry.boxes import similarity, to_corners, transform_points
from datamodules.images.contrast import equalize
from datamodules.images.image import View
from experiments.reporting.panels import CLOSE_UP_SIDES, close_up_window
from lightning_modules.inference.answers import Answer, HeatMap, Marks

TILE = 512
BONE, FRACTURE, LINES, TEXT = (41, 182, 246), (255, 152, 0), (120, 220, 120), (255, 255, 255)  # RGB
HEAT = (255, 20, 140)
_LINE_HEIGHT, _LINE_LETTERS = 26, 100
_SUBPIXEL_BITS = 4


def draw_overlay(pictures: Mapping[View, np.ndarray], answer: Answer) -> np.ndarray:
    """RGB, with a row for each view. It shows no name."""
    rows = [_banner([verdict(answer), answer.reason, "Research output. Not for diagnosis."])]
    for view, pixels in sorted(pictures.items()):
        marks = answer.marks.get(view, Marks())
        whole = _tile(pixels, np.array([0, 0, *pixels.shape[::-1]]), marks)
        _write(whole, view.value, 1)
        enlarged = np.zeros_like(whole)
        if len(marks.bones):
            enlarged = _tile(pixels, close_up_window(pixels, marks.bones[0], CLOSE_UP_SIDES), marks)
        rows.append(np.hstack([whole, enlarged]))
    return np.vstack(rows)


def verdict(answer: Answer) -> str:
    if answer.p_fracture is None:
        return "Not assessed"
    called = "Fracture suspected" if answer.decision else "No fracture found"
    return f"{called}, p = {answer.p_fracture:.3f}"


def _tile(pixels: np.ndarray, window: np.ndarray, marks: Marks) -> np.ndarray:
    (x1, y1, x2, y2), sides = window, window[2:] - window[:2]
    zoom = TILE / sides.max()
    width, height = np.maximum((sides * zoom).round(), 1).astype(int)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    grey = cv2.resize(pixels[y1:y2, x1:x2], (width, height), interpolation=method)
    left, top = (TILE - width) // 2, (TILE - height) // 2
    tile = np.zeros((TILE, TILE, 3), np.uint8)
    tile[top : top + height, left : left + width] = equalize(grey, None, 1)[..., None]

    # OpenCV counts from the first pixel's centre.
    to_tile = similarity((left - 0.5, top - 0.5), zoom) @ similarity(-window[:2])
    if marks.heat_map is not None and marks.lines and not np.array_equal(sides, pixels.shape[::-1]):
        tile = _tinted(tile, marks.heat_map, to_tile)
    shapes: list[tuple[Iterable[np.ndarray], tuple[int, ...], int]] = [
        (to_corners(marks.bones[:, :5]), BONE, 1),
        (marks.lines.get("contour", []), LINES, 1),
        (to_corners(marks.fractures[:, :5]), FRACTURE, 2),
    ]
    for outlines, colour, thickness in shapes:
        for outline in outlines:
            points = (transform_points(outline, to_tile) * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(tile, [points], True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return tile


def _tinted(tile: np.ndarray, heat: HeatMap, to_tile: np.ndarray) -> np.ndarray:
    """The texture method has no boxes, so its difference map shows where to look."""
    steps = (heat.window[2:] - heat.window[:2]) / heat.values.shape[::-1]
    warp = to_tile @ similarity(heat.window[:2] + steps / 2) @ np.diag([*steps, 1])
    opacity = (
        cv2.warpAffine(np.ascontiguousarray(heat.values), warp[:2], (TILE, TILE))[..., None] / 2
    )
    return (tile * (1 - opacity) + np.array(HEAT) * opacity).astype(np.uint8)


def _banner(texts: list[str]) -> np.ndarray:
    lines = [line for text in texts for line in textwrap.wrap(text, _LINE_LETTERS, max_lines=2)]
    banner = np.zeros((len(lines) * _LINE_HEIGHT + 10, 2 * TILE, 3), np.uint8)
    for number, line in enumerate(lines, start=1):
        _write(banner, line, number)
    return banner


def _write(picture: np.ndarray, text: str, line: int) -> None:
    place = 8, line * _LINE_HEIGHT - 4
    cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, TEXT, 1, cv2.LINE_AA)
