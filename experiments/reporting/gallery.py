"""Each test study's images, with boxes and the heat map to draw over them, as plain data."""

from typing import Any

import numpy as np

from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.geometry.mapping import Affine
from datamodules.images.parallel import map_in_threads
from datamodules.images.store import ImageStore
from experiments.reporting.panels import (
    CLOSE_UP_SIDES,
    Panel,
    close_up,
    heat,
    outlines,
    points,
    whole,
)
from lightning_modules.evaluation.tables import Thresholds, Truth
from lightning_modules.inference.answers import Marks, NamedAnswer

Card = dict[str, Any]


def study_cards(
    answers: list[NamedAnswer], thresholds: Thresholds, truth: Truth, store: ImageStore
) -> list[Card]:
    """The worst first."""
    images = truth.images.set_index("path")
    by_path = truth.fractures.groupby("path")[ROTATED_COLUMNS]
    fractures = {path: rows.to_numpy(float) for path, rows in by_path}

    def card(named: NamedAnswer) -> Card:
        answer, rows = named.answer.decided(thresholds), images.loc[list(named.paths)]
        labels, fractured = rows[UPRIGHT_COLUMNS].to_numpy(float), int(rows.fractured.iloc[0])
        every_marks = answer.images or [Marks()] * len(rows)
        shown = [
            _drawn(store, path, marks, bone, fractures.get(path, np.empty((0, 5)))) | {"view": view}
            for (path, view), marks, bone in zip(
                rows.view.items(), every_marks, labels, strict=True
            )
        ]
        return {
            "study": named.study,
            "status": answer.status.value,
            "reason": answer.reason,
            "p_fracture": answer.p_fracture,
            "decision": answer.decision,
            "fractured": fractured,
            "correct": answer.decision == fractured,
            "pictures": shown,  # the key in stored results
        }

    return worst_first(map_in_threads(card, answers, "Drawing the report"))


def worst_first(cards: list[Card]) -> list[Card]:
    """Wrong decisions by their distance from the label, then those not assessed, then the rest."""

    def badness(card: Card) -> tuple[bool, float]:
        unknown = card["p_fracture"] is None
        return not card["correct"], 0 if unknown else abs(card["p_fracture"] - card["fractured"])

    return sorted(cards, key=badness, reverse=True)


def _drawn(
    store: ImageStore, path: str, marks: Marks, label: np.ndarray, fractures: np.ndarray
) -> Card:
    true_bones = upright_to_rotated(label[None][[not np.isnan(label).any()]])
    boxes = {
        "true bone": true_bones,
        "predicted bone": marks.bones,
        "true fracture": fractures,
        "predicted fracture": marks.fractures,
    }
    pixels, onto = store.overview(path)
    panels = [_placed(whole(pixels), onto)]
    for bone in [*marks.bones, *true_bones][:1]:
        reach = CLOSE_UP_SIDES * bone[2:4].max() / 2
        pixels, onto = store.close_up(path, np.concatenate([bone[:2] - reach, bone[:2] + reach]))
        panel = close_up(pixels, onto.rotated_boxes(bone[None])[0], CLOSE_UP_SIDES)
        panels.append(_placed(panel, onto))
    lines = [(style, points(line)) for style, drawn in marks.lines.items() for line in drawn]
    return {
        "panels": panels,
        "outlines": outlines(boxes),
        "lines": lines,
        "heat": None if marks.heat_map is None else heat(*marks.heat_map),
        "scores": marks.fractures[:, 5].tolist(),
    }


def _placed(panel: Panel, onto: Affine) -> Card:
    """With its window in the original image's pixels."""
    x, y, width, height = panel.window
    x1, y1, x2, y2 = onto.inverse.upright_boxes(np.array([x, y, x + width, y + height], float))
    return {"window": np.round([x1, y1, x2 - x1, y2 - y1], 1).tolist(), "jpeg": panel.jpeg}
