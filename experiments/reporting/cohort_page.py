"""The page on which a user checks a prepared cohort."""

import base64
import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.geometry.boxes import UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.images.radiograph import decode_radiograph
from datamodules.images.store import map_in_threads
from datamodules.importers.draft import Draft, Picture
from datamodules.importers.findings import Review
from datamodules.importers.writer import LEFT_OUT
from experiments.reporting.panels import Panel, close_up, outlines
from experiments.reporting.templates import render

CLASSES = {1: "fractured", 0: "healthy", None: "unlabelled"}
MAX_CLOSE_UPS = 24  # each is decoded again; a sample shows a mirrored angle as well as all do
CLOSE_UP_SIDES = 2.5  # fracture lengths
ANGLE_BINS = np.arange(-90, 91, 15)


def summary_lines(draft: Draft) -> list[str]:
    kept = draft.kept
    classes = Counter({picture.study: CLASSES[picture.fractured] for picture in kept}.values())
    single = sum(count == 1 for count in Counter(picture.study for picture in kept).values())
    lines = [
        f"Studies: {classes.total()} ({_counts(classes)}); with one view only: {single}",
        f"Pictures: {len(kept)}; bone boxes: {sum(p.bone is not None for p in kept)}; "
        f"fracture boxes: {sum(len(p.fractures) for p in kept)}",
    ]
    if reasons := Counter(draft.left_out().reason):
        lines.append(f"Left out (see {LEFT_OUT}): {_counts(reasons)}")
    if draft.skipped:
        lines.append(f"Skipped: {_counts(Counter(draft.skipped.values()))}")
    return lines


def write_cohort_page(draft: Draft, review: Review, path: Path) -> None:
    images, fractures = draft.images(), draft.fractures()
    images["class"] = [CLASSES[picture.fractured] for picture in draft.kept]
    studies = images.drop_duplicates("study")
    folds = studies.study.map(review.folds).map(
        lambda n: "no fold" if pd.isna(n) else f"fold {n:.0f}"
    )
    fractures = fractures.merge(images[["path", "view"]], on="path")
    angles = np.histogram(fractures.angle.to_numpy(float), ANGLE_BINS)[0]
    render(
        "cohort.html.jinja",
        path,
        title="Cohort check",
        summary=summary_lines(draft),
        review=review,
        tables={
            "Studies by fold": pd.crosstab(studies["class"], folds),
            "Pictures by view": pd.crosstab(images["class"], images.view),
            "Box sizes, in pixels": _box_sizes(images, fractures),
        },
        angles=list(zip(ANGLE_BINS, angles, angles / max(angles.max(), 1), strict=False)),
        left_out=draft.left_out().to_numpy().tolist(),
        close_ups=_close_ups(draft),
        pictures=[
            _card(p, _thumbnail(p)) for p in sorted(draft.kept, key=lambda p: not p.fractured)
        ],
    )


def _box_sizes(images: pd.DataFrame, fractures: pd.DataFrame) -> pd.DataFrame:
    bones = images.dropna(subset=UPRIGHT_COLUMNS)
    bones = bones.assign(w=bones.bone_x2 - bones.bone_x1, h=bones.bone_y2 - bones.bone_y1)
    rows = {
        f"{view} {name}": [len(sizes), *(f"{size:.0f}" for size in sizes.quantile([0, 0.5, 1]))]
        for name, boxes, side in [
            ("bone width", bones, "w"),
            ("bone height", bones, "h"),
            ("fracture length", fractures, "w"),
            ("fracture width", fractures, "h"),
        ]
        for view, sizes in boxes.groupby("view")[side]
    }
    return pd.DataFrame(list(rows.values()), list(rows), ["boxes", "smallest", "median", "largest"])


def _close_ups(draft: Draft) -> list[dict[str, Any]]:
    def card(picture: Picture) -> dict[str, Any]:
        pixels = decode_radiograph(picture.file)
        return _card(picture, close_up(pixels, picture.fractures[0], CLOSE_UP_SIDES))

    boxed = [picture for picture in draft.kept if picture.fractures]
    step = max(math.ceil(len(boxed) / MAX_CLOSE_UPS), 1)
    return map_in_threads(card, boxed[::step], "Drawing the page")


def _thumbnail(picture: Picture) -> Panel:
    return Panel((0, 0, *picture.size), base64.b64encode(picture.thumbnail).decode())


def _card(picture: Picture, panel: Panel) -> dict[str, Any]:
    boxes = {"fracture": np.array(picture.fractures)}
    if picture.bone is not None:
        boxes["bone"] = upright_to_rotated(picture.bone[None])
    return {
        "picture": picture,
        "label": CLASSES[picture.fractured],
        "panel": panel,
        "outlines": outlines(boxes),
    }


def _counts(counter: Counter[str]) -> str:
    return "; ".join(f"{name}: {count}" for name, count in counter.most_common())
