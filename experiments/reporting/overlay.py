"""A study's answer drawn on its images: each one whole, and a close-up of each bone."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import cv2
import numpy as np

from datamodules.geometry.boxes import to_corners
from datamodules.geometry.mapping import Affine
from datamodules.images.contrast import equalize
from experiments.reporting.panels import CLOSE_UP_SIDES, close_up_window, shrunk
from lightning_modules.inference.answers import Answer, HeatMap, Marks

TILE = 512
BONE, FRACTURE, LINES, TEXT = (41, 182, 246), (255, 152, 0), (120, 220, 120), (255, 255, 255)  # RGB
HEAT = (255, 20, 140)
_FONT, _FONT_SCALE, _LINE_HEIGHT, _TILE_LETTERS = cv2.FONT_HERSHEY_SIMPLEX, 0.6, 26, 48
_SUBPIXEL_BITS = 4


def draw_overlay(
    images: Sequence[np.ndarray], answer: Answer, notes: Sequence[str] = ()
) -> np.ndarray:
    """RGB, two tiles wide, in the order of `answer.images`. It shows no name."""
    texts = [verdict(answer), answer.reason, *notes, "Research output. Not for diagnosis."]
    rows = [_banner(texts)]
    for pixels, marks in zip_longest(images, answer.images):
        tiles = _tiles(pixels, marks or Marks())
        if len(tiles) % 2:
            tiles.append(np.zeros_like(tiles[0]))
        rows += [cv2.hconcat(tiles[first : first + 2]) for first in range(0, len(tiles), 2)]
    return np.vstack(rows)


def verdict(answer: Answer) -> str:
    if answer.p_fracture is None:
        return "Not assessed"
    called = "Fracture suspected" if answer.decision else "No fracture found"
    return f"{called}, p = {answer.p_fracture:.3f}"


def _tiles(pixels: np.ndarray, marks: Marks) -> list[np.ndarray]:
    whole, to_whole = _tile(pixels, np.array([0, 0, *pixels.shape[::-1]]))
    _outline(whole, marks, to_whole)
    caption = ", ".join(filter(None, [marks.view, "" if marks.used else "not used"]))
    _write(whole, caption, (8, _LINE_HEIGHT - 4))
    tiles = [whole]
    for bone in marks.bones:
        tile, to_tile = _tile(pixels, close_up_window(pixels, bone, CLOSE_UP_SIDES))
        if marks.lines:  # the texture method has no boxes, so its map shows where to look
            for heat in marks.heat_maps:
                tile = _tinted(tile, heat, to_tile)
        _outline(tile, marks, to_tile)
        _write_scores(tile, marks.fractures, to_tile)
        tiles.append(tile)
    return tiles


def _tile(pixels: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, Affine]:
    """The window in the middle of a tile, and the mapping onto that."""
    (x1, y1, x2, y2), sides = window, window[2:] - window[:2]
    width, height = size = np.maximum((sides * TILE / sides.max()).round(), 1).astype(int)
    part = pixels[y1:y2, x1:x2]
    if sides.max() > TILE:
        grey = shrunk(part, (width, height))
    else:
        grey = cv2.resize(part, (width, height), interpolation=cv2.INTER_CUBIC)
    left, top = (TILE - size) // 2
    tile = np.zeros((TILE, TILE), np.uint8)
    tile[top : top + height, left : left + width] = equalize(grey, None, 1)
    to_tile = Affine.scaling(*(size / sides)) @ Affine.similarity(-window[:2])
    return cv2.cvtColor(tile, cv2.COLOR_GRAY2RGB), Affine.similarity((left, top)) @ to_tile


def _outline(tile: np.ndarray, marks: Marks, to_tile: Affine) -> None:
    shapes: list[tuple[Iterable[np.ndarray], tuple[int, ...], int]] = [
        (to_corners(marks.bones[:, :5]), BONE, 1),
        (marks.lines.get("contour", []), LINES, 1),
        (to_corners(marks.fractures[:, :5]), FRACTURE, 2),
    ]
    for outlines, colour, thickness in shapes:
        for outline in outlines:
            centred = to_tile.points(outline) - 0.5  # OpenCV counts from the first pixel's centre
            points = (centred * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(tile, [points], True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _write_scores(tile: np.ndarray, fractures: np.ndarray, to_tile: Affine) -> None:
    """Each above its box's top corner, and the best one last, so that nothing covers it."""
    for box in fractures[::-1]:
        corners = to_tile.points(to_corners(box[None, :5])[0])
        if ((corners.mean(axis=0) > 0) & (corners.mean(axis=0) < TILE)).all():
            top = corners[corners[:, 1].argmin()] - (20, 8)
            x, y = top.clip((0, _LINE_HEIGHT), TILE - 48).astype(int)
            _write(tile, f"{box[5]:.2f}", (x, y), FRACTURE)


def _tinted(tile: np.ndarray, heat: HeatMap, to_tile: Affine) -> np.ndarray:
    values = np.ascontiguousarray(heat.values)
    warped = (to_tile @ heat.from_cells).warp(values, (TILE, TILE), cv2.BORDER_CONSTANT)
    opacity = warped[..., None] / 2
    return (tile * (1 - opacity) + np.array(HEAT) * opacity).astype(np.uint8)


def _banner(texts: list[str]) -> np.ndarray:
    lines = [line for text in texts for line in textwrap.wrap(text, 2 * _TILE_LETTERS, max_lines=4)]
    banner = np.zeros((len(lines) * _LINE_HEIGHT + 10, 2 * TILE, 3), np.uint8)
    for number, line in enumerate(lines, start=1):
        _write(banner, line, (8, number * _LINE_HEIGHT - 4))
    return banner


def _write(
    image: np.ndarray, text: str, place: tuple[int, int], colour: tuple[int, ...] = TEXT
) -> None:
    """On black, so that it shows on bone too. `place` is the baseline's left end."""
    if not text:
        return
    (width, height), below = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
    x, y = place
    cv2.rectangle(image, (x - 2, y - height - 2), (x + width + 2, y + below), (0, 0, 0), cv2.FILLED)
    cv2.putText(image, text, place, _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)
