"""The page on which a user checks a prepared cohort."""

import base64
import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.geometry.boxes import UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import decode_radiograph
from datamodules.importers.draft import Draft, ImageFile, grouped_by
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
    classes = Counter({image.study: CLASSES[image.fractured] for image in kept}.values())
    single = sum(
        len({image.view for image in study}) == 1 for _, study in grouped_by("study", kept)
    )
    lines = [
        f"Studies: {classes.total()} ({_counts(classes)}); with one view only: {single}",
        f"Images: {len(kept)}; bone boxes: {sum(image.bone is not None for image in kept)}; "
        f"fracture boxes: {sum(len(image.fractures) for image in kept)}",
    ]
    if reasons := Counter(reason.partition(":")[0] for reason in draft.left_out().reason):
        lines.append(f"Left out (see {LEFT_OUT}): {_counts(reasons)}")
    if draft.skipped:
        lines.append(f"Skipped: {_counts(Counter(draft.skipped.values()))}")
    return lines


def write_cohort_page(draft: Draft, review: Review, path: Path) -> None:
    images, fractures = draft.images(), draft.fractures()
    images["class"] = [CLASSES[image.fractured] for image in draft.kept]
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
            "Images by view": pd.crosstab(images["class"], images.view),
            "Box sizes, in pixels": _box_sizes(images, fractures),
        },
        angles=list(zip(ANGLE_BINS, angles, angles / max(angles.max(), 1), strict=False)),
        left_out=draft.left_out()[["item", "reason"]].to_numpy().tolist(),
        close_ups=_close_ups(draft),
        images=[
            _card(image, _thumbnail(image))
            for image in sorted(draft.kept, key=lambda image: not image.fractured)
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
    def card(image: ImageFile) -> dict[str, Any]:
        pixels = decode_radiograph(image.file)
        return _card(image, close_up(pixels, image.fractures[0], CLOSE_UP_SIDES))

    boxed = [image for image in draft.kept if image.fractures]
    step = max(math.ceil(len(boxed) / MAX_CLOSE_UPS), 1)
    return map_in_threads(card, boxed[::step], "Drawing the page")


def _thumbnail(image: ImageFile) -> Panel:
    return Panel((0, 0, *image.size), base64.b64encode(image.thumbnail).decode())


def _card(image: ImageFile, panel: Panel) -> dict[str, Any]:
    boxes = {"fracture": np.array(image.fractures)}
    if image.bone is not None:
        boxes["bone"] = upright_to_rotated(image.bone[None])
    return {
        "image": image,
        "label": CLASSES[image.fractured],
        "panel": panel,
        "outlines": outlines(boxes),
    }


def _counts(counter: Counter[str]) -> str:
    return "; ".join(f"{name}: {count}" for name, count in counter.most_common())
