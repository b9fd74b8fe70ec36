"""Each test study's pictures, with true and predicted boxes as outlines to draw over them."""

from typing import Any

import numpy as np
import pandas as pd

from datamodules.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.picture_store import PictureStore, map_in_threads
from experiments.reporting.panels import close_up, outlines, whole
from lightning_modules.evaluation.tables import BoxKind, Predictions, Truth

CLOSE_UP_SIDES = 1.5  # bone sides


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
    panels = [whole(pixels)]
    panels += [close_up(pixels, bone, CLOSE_UP_SIDES) for bone in [*found_bones, *true_bones][:1]]
    scores = list(found_fractures.score)
    return {"view": row.view, "panels": panels, "outlines": outlines(boxes), "scores": scores}
