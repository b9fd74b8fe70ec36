"""A cohort of phantoms, in the ordinary cohort format."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from datamodules.cohort.cohort import SYNTHETIC_COLUMN
from datamodules.cohort.tables import FRACTURES, IMAGES
from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.images.image import View
from datamodules.images.parallel import map_in_threads
from datamodules.phantom.drawing import draw_wrist
from datamodules.storage.atomic import claim, staged

ONE_VIEW_SHARE = 0.2  # of the fractures: the AP or the lateral image does not show them
BROKEN_RADIUS_SHARE = 0.3  # of a hard cohort's studies, whatever their scaphoid


def write_phantom_cohort(
    folder: Path, studies: int, height: int, views: int = 2, hard: bool = False
) -> Path:
    """Draw the cohort unless `folder` exists. The same arguments give the same images.

    With four `views`, every fourth fracture shows on the oblique alone (column `oblique_only`).
    `hard` needs a `height` of 1,000 or more. Its column `broken_radius` marks the studies with a
    radius fracture, which does not count as `fractured`.
    """
    if views not in (2, 4):
        raise InputError(f"A phantom study has 2 or 4 views, not {views}.")
    with claim(folder):
        if not folder.exists():
            with staged(folder) as scratch:
                _write(scratch, studies, height, list(View)[:views], hard)
    return folder


def _write(folder: Path, studies: int, height: int, views: list[View], hard: bool) -> None:
    (folder / "images").mkdir()
    drawn = map_in_threads(
        lambda number: _write_study(folder, number, height, views, hard),
        range(studies),
        "Drawing phantoms",
    )
    images = pd.DataFrame([row for rows, _ in drawn for row in rows])
    images.assign(**{SYNTHETIC_COLUMN: 1}).round(2).to_csv(folder / IMAGES, index=False)
    boxes = [box for _, boxes in drawn for box in boxes]
    fractures = pd.DataFrame(boxes, columns=["path", *ROTATED_COLUMNS])
    fractures.round(2).to_csv(folder / FRACTURES, index=False)


def _is_fractured(number: int) -> bool:
    return number % 7 in (0, 2, 4)  # the published cohort's share, 75 of 175


def _write_study(
    folder: Path, number: int, height: int, views: list[View], hard: bool
) -> tuple[list[dict], list[tuple]]:
    rng = np.random.default_rng(number)
    name, side = f"phantom{number:04}", rng.choice(["L", "R"])
    fractured = _is_fractured(number)
    hidden_in = rng.choice([View.AP, View.LA]) if rng.random() < ONE_VIEW_SHARE else None
    shown_in = [view for view in views if fractured and view != hidden_in]
    subgroups = {}
    if View.OBL in views:
        oblique_only = fractured and sum(map(_is_fractured, range(number))) % 4 == 1
        subgroups["oblique_only"] = int(oblique_only)
        if oblique_only:
            shown_in = [View.OBL]
    broken_radius = hard and rng.random() < BROKEN_RADIUS_SHARE
    if hard:
        subgroups["broken_radius"] = int(broken_radius)

    rows, boxes = [], []
    for view in views:
        phantom = draw_wrist(view, height, side == "L", view in shown_in, rng, hard, broken_radius)
        path = f"images/{name}-{view}.png"
        cv2.imencode(".png", phantom.grey)[1].tofile(folder / path)
        row = {"study": name, "patient": name, "view": view, "path": path}
        bone = dict(zip(UPRIGHT_COLUMNS, phantom.bone, strict=True))
        rows.append({**row, "fractured": int(fractured), **bone, "side": side, **subgroups})
        boxes += [(path, *box) for box in phantom.fractures]
    return rows, boxes
