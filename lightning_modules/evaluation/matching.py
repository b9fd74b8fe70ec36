"""Predicted boxes against the true ones of their image."""

import numpy as np
import pandas as pd
import torch

from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from lightning_modules.evaluation.curves import Froc
from lightning_modules.evaluation.tables import BoxKind, Predictions, Truth
from lightning_modules.rotated import box_iou_rotated

_PAIRS_PER_CALL = 16  # the op compares all with all, but a call costs as much as hundreds of pairs


def match_bones(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """A row per image with a labelled bone."""
    images = truth.images_of(predictions.studies).dropna(subset=UPRIGHT_COLUMNS)
    boxes = upright_to_rotated(images[UPRIGHT_COLUMNS].to_numpy(float))
    true = pd.DataFrame(boxes, images.index, ROTATED_COLUMNS).assign(path=images.path)
    return _match(images, _ranked(predictions, BoxKind.BONE), true)


def match_fractures(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """A row per image, but for those of fractured studies that have no box."""
    images, found = _judged(predictions, truth), _ranked(predictions, BoxKind.FRACTURE)
    return _match(images, found, truth.fractures)


def match_every_box(
    predictions: Predictions, truth: Truth, hit_iou: float, views: list[str]
) -> Froc:
    """From the best box down, each takes the free true box that it overlaps most."""
    images, found = _judged(predictions, truth), _ranked(predictions, BoxKind.FRACTURE)
    paths = images.path[images.view.isin(views)]
    found, fractures = (table[table.path.isin(paths)] for table in (found, truth.fractures))
    pairs = _overlaps(found, fractures)
    pairs = pairs[pairs.iou >= hit_iou].sort_values(["found", "iou"], ascending=[True, False])
    hits, taken = np.zeros(len(found), bool), set()
    for box, true in zip(pairs.found, pairs.true, strict=True):
        if not hits[box] and true not in taken:
            hits[box] = True
            taken.add(true)
    return Froc(found.assign(hit=hits), len(fractures), len(paths))


def _judged(predictions: Predictions, truth: Truth) -> pd.DataFrame:
    images = truth.images_of(predictions.studies)
    return images[(images.fractured == 0) | images.path.isin(truth.fractures.path)]


def _ranked(predictions: Predictions, kind: BoxKind) -> pd.DataFrame:
    boxes = predictions.boxes[predictions.boxes.kind == kind]
    return boxes.sort_values("score", ascending=False, kind="stable")


def _overlaps(found: pd.DataFrame, true: pd.DataFrame) -> pd.DataFrame:
    """A row for each two boxes of one image: `path`, their positions in both tables, `iou`."""
    pairs = pd.merge(
        pd.DataFrame({"path": found.path.to_numpy(object), "found": range(len(found))}),
        pd.DataFrame({"path": true.path.to_numpy(object), "true": range(len(true))}),
    )
    first, second = (
        torch.tensor(table[ROTATED_COLUMNS].to_numpy(float)[rows]).split(_PAIRS_PER_CALL)
        for table, rows in ((found, pairs.found), (true, pairs.true))
    )
    ious = [box_iou_rotated(a, b).diagonal() for a, b in zip(first, second, strict=True)]
    return pairs.assign(iou=torch.cat(ious).numpy().astype(float))


def _match(images: pd.DataFrame, ranked: pd.DataFrame, true: pd.DataFrame) -> pd.DataFrame:
    """By the top box: `study`, `view`, `has_truth`, `score` (missing without a box) and `iou`."""
    top = ranked.drop_duplicates("path")
    ious = _overlaps(top, true).groupby("path").iou.max()
    return images[["study", "view"]].assign(
        has_truth=images.path.isin(true.path),
        score=images.path.map(top.set_index("path").score).astype(float),
        iou=images.path.map(ious).astype(float).fillna(0),
    )
