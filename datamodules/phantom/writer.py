"""A cohort of phantoms, in the ordinary cohort format."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from datamodules.cohort.cohort import SYNTHETIC_COLUMN
from datamodules.cohort.tables import FRACTURES, IMAGES
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.images.image import View
from datamodules.images.store import map_in_threads
from datamodules.phantom.drawing import draw_wrist
from datamodules.storage.atomic import claim, staged

ONE_VIEW_SHARE = 0.2  # of the fractures


def write_phantom_cohort(folder: Path, studies: int, height: int) -> Path:
    """Draw the cohort unless `folder` exists. The same arguments give the same pictures."""
    with claim(folder):
        if not folder.exists():
            with staged(folder) as scratch:
                _write(scratch, studies, height)
    return folder


def _write(folder: Path, studies: int, height: int) -> None:
    (folder / "images").mkdir()
    drawn = map_in_threads(
        lambda number: _write_study(folder, number, height), range(studies), "Drawing phantoms"
    )
    columns = ["study", "patient", "view", "path", "fractured", *UPRIGHT_COLUMNS, "side"]
    images = pd.DataFrame([row for rows, _ in drawn for row in rows], columns=columns)
    images.assign(**{SYNTHETIC_COLUMN: 1}).round(2).to_csv(folder / IMAGES, index=False)
    boxes = [box for _, boxes in drawn for box in boxes]
    fractures = pd.DataFrame(boxes, columns=["path", *ROTATED_COLUMNS])
    fractures.round(2).to_csv(folder / FRACTURES, index=False)


def _write_study(folder: Path, number: int, height: int) -> tuple[list[tuple], list[tuple]]:
    rng = np.random.default_rng(number)
    name, side = f"phantom{number:04}", rng.choice(["L", "R"])
    fractured = number % 7 in (0, 2, 4)  # the published cohort's share, 75 of 175
    hidden_in = rng.choice([View.AP, View.LA]) if rng.random() < ONE_VIEW_SHARE else None
    rows, boxes = [], []
    for view in (View.AP, View.LA):
        phantom = draw_wrist(view, height, side == "L", fractured and view != hidden_in, rng)
        path = f"images/{name}-{view}.png"
        cv2.imencode(".png", phantom.grey)[1].tofile(folder / path)
        rows.append((name, name, view, path, int(fractured), *phantom.bone, side))
        boxes += [(path, *box) for box in phantom.fractures]
    return rows, boxes
