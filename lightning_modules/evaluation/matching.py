"""Each picture's top box, against its true boxes."""

import numpy as np
import pandas as pd
import torch

from datamodules.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from lightning_modules.evaluation.tables import BoxKind, Predictions, Truth
from lightning_modules.rotated import box_iou_rotated


def match_bones(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """A row per picture with a labelled bone."""
    pictures = truth.pictures(predictions.studies).dropna(subset=UPRIGHT_COLUMNS)
    boxes = upright_to_rotated(pictures[UPRIGHT_COLUMNS].to_numpy(float))
    true_boxes = dict(zip(pictures.path, boxes[:, None], strict=True))
    return _match(pictures, predictions.boxes[predictions.boxes.kind == BoxKind.BONE], true_boxes)


def match_fractures(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """A row per picture, but for those of fractured studies that have no box."""
    pictures = truth.pictures(predictions.studies)
    pictures = pictures[(pictures.fractured == 0) | pictures.path.isin(truth.fractures.path)]
    by_path = truth.fractures.groupby("path")[ROTATED_COLUMNS]
    true_boxes = {path: rows.to_numpy(float) for path, rows in by_path}
    found = predictions.boxes[predictions.boxes.kind == BoxKind.FRACTURE]
    return _match(pictures, found, true_boxes)


def _match(
    pictures: pd.DataFrame, found: pd.DataFrame, true_boxes: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Columns: `view`, `has_truth`, `score` (missing without a box) and `iou` (then 0)."""
    top = found.sort_values("score", ascending=False, kind="stable").drop_duplicates("path")
    top_box = dict(zip(top.path, top[ROTATED_COLUMNS].to_numpy(float)[:, None], strict=True))

    def iou(path: str) -> float:
        if path not in top_box or path not in true_boxes:
            return 0
        ious = box_iou_rotated(torch.tensor(top_box[path]), torch.tensor(true_boxes[path]))
        return ious.max().item()

    return pd.DataFrame(
        {
            "view": pictures.view,
            "has_truth": pictures.path.isin(true_boxes),
            "score": pictures.path.map(top.set_index("path").score).astype(float),
            "iou": pictures.path.map(iou).astype(float),
        }
    )
