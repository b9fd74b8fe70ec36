"""Predicted boxes against the true ones of their picture."""

import numpy as np
import pandas as pd
import torch

from datamodules.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from lightning_modules.evaluation.curves import Froc
from lightning_modules.evaluation.tables import BoxKind, Predictions, Truth
from lightning_modules.rotated import box_iou_rotated


def match_bones(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """A row per picture with a labelled bone."""
    pictures = truth.pictures(predictions.studies).dropna(subset=UPRIGHT_COLUMNS)
    boxes = upright_to_rotated(pictures[UPRIGHT_COLUMNS].to_numpy(float))
    true_boxes = dict(zip(pictures.path, boxes[:, None], strict=True))
    return _match(pictures, _ranked(predictions, BoxKind.BONE), true_boxes)


def match_fractures(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """A row per picture, but for those of fractured studies that have no box."""
    pictures, found = _judged(predictions, truth), _ranked(predictions, BoxKind.FRACTURE)
    return _match(pictures, found, _by_path(truth.fractures))


def match_every_box(
    predictions: Predictions, truth: Truth, hit_iou: float, views: list[str]
) -> Froc:
    """From the best box down, each takes the free true box that it overlaps most."""
    pictures, found = _judged(predictions, truth), _ranked(predictions, BoxKind.FRACTURE)
    paths = pictures.path[pictures.view.isin(views)]
    found, fractures = (table[table.path.isin(paths)] for table in (found, truth.fractures))
    true_boxes, boxes = _by_path(fractures), found[ROTATED_COLUMNS].to_numpy(float)
    hits = np.zeros(len(found), bool)
    for path, rows in found.groupby("path").indices.items():
        if path in true_boxes:
            ious = _ious(boxes[rows], true_boxes[path])
            for row, overlaps in zip(rows, ious, strict=True):
                if overlaps.max() >= hit_iou:
                    hits[row], ious[:, overlaps.argmax()] = True, -1
    return Froc(found.assign(hit=hits), len(fractures), len(paths))


def _judged(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    pictures = truth.pictures(predictions.studies)
    return pictures[(pictures.fractured == 0) | pictures.path.isin(truth.fractures.path)]


def _ranked(predictions: Predictions, kind: BoxKind) -> pd.DataFrame:
    boxes = predictions.boxes[predictions.boxes.kind == kind]
    return boxes.sort_values("score", ascending=False, kind="stable")


def _by_path(table: pd.DataFrame) -> dict[str, np.ndarray]:
    boxes = table[ROTATED_COLUMNS].to_numpy(float)
    return {path: boxes[rows] for path, rows in table.groupby("path").indices.items()}


def _ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return box_iou_rotated(torch.tensor(first), torch.tensor(second)).numpy()


def _match(
    pictures: pd.DataFrame, ranked: pd.DataFrame, true_boxes: dict[str, np.ndarray]
) -> pd.DataFrame:
    """By the top box: `study`, `view`, `has_truth`, `score` (missing without a box) and `iou`."""
    top = ranked.drop_duplicates("path")
    top_box = _by_path(top)

    def iou(path: str) -> float:
        known = path in top_box and path in true_boxes
        return _ious(top_box[path], true_boxes[path]).max() if known else 0

    return pictures[["study", "view"]].assign(
        has_truth=pictures.path.isin(true_boxes),
        score=pictures.path.map(top.set_index("path").score).astype(float),
        iou=pictures.path.map(iou).astype(float),
    )
