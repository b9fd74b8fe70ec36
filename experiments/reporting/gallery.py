"""Each test study's pictures, with true and predicted boxes as outlines to draw over them."""

import base64
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from datamodules.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.contrast import equalize
from datamodules.picture_store import PictureStore, map_in_threads
from experiments.reporting.templates import outlines
from lightning_modules.evaluation.tables import BoxKind, Predictions, Truth

PANEL_PIXELS = 256
CLOSE_UP_SIDES = 1.5  # bone sides


class Panel(NamedTuple):
    window: tuple[int, int, int, int]  # x, y, width, height in the picture's pixels
    jpeg: str  # base64


def study_cards(decided: Predictions, truth: Truth, pictures: PictureStore) -> list[dict[str, Any]]:
    """Errors first, then by falling probability."""
    rows = list(truth.pictures(decided.studies).itertuples())

    def describe(row: Any) -> dict[str, Any]:
        true_fractures = truth.fractures[truth.fractures.path == row.path]
        return _picture(
            row, pictures[row.path], true_fractures, decided.boxes[decided.boxes.path == row.path]
        )

    pictures_of: dict[str, list] = {}
    for row, picture in zip(
        rows, map_in_threads(describe, rows, "Drawing the report"), strict=True
    ):
        pictures_of.setdefault(row.study, []).append(picture)

    studies = decided.studies.assign(fractured=truth.labels(decided.studies))
    studies["correct"] = studies.decision.astype(float) == studies.fractured
    studies = studies.sort_values(["correct", "p_fracture"], ascending=[True, False])
    return [
        {**study, "pictures": pictures_of[study["study"]]} for study in studies.to_dict("records")
    ]


def _picture(
    row: Any, pixels: np.ndarray, true_fractures: pd.DataFrame, found: pd.DataFrame
) -> dict[str, Any]:
    label = np.array([[getattr(row, column) for column in UPRIGHT_COLUMNS]])
    true_bones = upright_to_rotated(label[~np.isnan(label).any(axis=1)])
    found_bones = found[found.kind == BoxKind.BONE][ROTATED_COLUMNS].to_numpy(float)
    found_fractures = found[found.kind == BoxKind.FRACTURE]
    boxes = {
        "true bone": true_bones,
        "predicted bone": found_bones,
        "true fracture": true_fractures[ROTATED_COLUMNS].to_numpy(float),
        "predicted fracture": found_fractures[ROTATED_COLUMNS].to_numpy(float),
    }
    panels = [_panel(pixels, np.zeros(2), np.array(pixels.shape[::-1]))]
    for bone in [*found_bones, *true_bones][:1]:
        reach = CLOSE_UP_SIDES * bone[2:4].max() / 2
        panels.append(_panel(pixels, bone[:2] - reach, bone[:2] + reach))
    scores = list(found_fractures.score)
    return {"view": row.view, "panels": panels, "outlines": outlines(boxes), "scores": scores}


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
