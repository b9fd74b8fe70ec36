"""The page on which a user checks a prepared cohort."""

import base64
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.boxes import UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.importers.draft import Draft, Picture
from datamodules.importers.findings import Review
from datamodules.importers.writer import LEFT_OUT
from experiments.reporting.templates import outlines, render

CLASSES = {1: "fractured", 0: "healthy", None: "unlabelled"}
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
        lines.append(f"Skipped: {_counts(draft.skipped)}")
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
        pictures=[_card(p) for p in sorted(draft.kept, key=lambda p: not p.fractured)],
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


def _card(picture: Picture) -> dict[str, Any]:
    boxes = {"fracture": np.array(picture.fractures)}
    if picture.bone is not None:
        boxes["bone"] = upright_to_rotated(picture.bone[None])
    return {
        "picture": picture,
        "label": CLASSES[picture.fractured],
        "jpeg": base64.b64encode(picture.thumbnail).decode(),
        "outlines": outlines(boxes),
    }


def _counts(counter: Counter[str]) -> str:
    return "; ".join(f"{name}: {count}" for name, count in counter.most_common())
