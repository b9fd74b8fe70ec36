"""Each test study's pictures, with boxes and the heat map to draw over them, as plain data."""

from typing import Any

import numpy as np

from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.images.store import PictureStore, map_in_threads
from experiments.reporting.panels import CLOSE_UP_SIDES, close_up, heat, outlines, points, whole
from lightning_modules.evaluation.tables import Thresholds, Truth
from lightning_modules.inference.answers import Marks, NamedAnswer

Card = dict[str, Any]


def study_cards(
    answers: list[NamedAnswer], thresholds: Thresholds, truth: Truth, pictures: PictureStore
) -> list[Card]:
    """The worst first."""
    images = truth.images.set_index("path")
    by_path = truth.fractures.groupby("path")[ROTATED_COLUMNS]
    fractures = {path: rows.to_numpy(float) for path, rows in by_path}

    def card(named: NamedAnswer) -> Card:
        answer, rows = named.answer.decided(thresholds), images.loc[list(named.paths.values())]
        labels, fractured = rows[UPRIGHT_COLUMNS].to_numpy(float), int(rows.fractured.iloc[0])
        shown = [
            _picture(
                pictures[path], answer.marks[view], bone, fractures.get(path, np.empty((0, 5)))
            )
            | {"view": view.value}
            for (view, path), bone in zip(named.paths.items(), labels, strict=True)
        ]
        return {
            "study": named.study,
            "status": answer.status.value,
            "reason": answer.reason,
            "p_fracture": answer.p_fracture,
            "decision": answer.decision,
            "fractured": fractured,
            "correct": answer.decision == fractured,
            "pictures": shown,
        }

    return worst_first(map_in_threads(card, answers, "Drawing the report"))


def worst_first(cards: list[Card]) -> list[Card]:
    """Wrong decisions by their distance from the label, then those not assessed, then the rest."""

    def badness(card: Card) -> tuple[bool, float]:
        unknown = card["p_fracture"] is None
        return not card["correct"], 0 if unknown else abs(card["p_fracture"] - card["fractured"])

    return sorted(cards, key=badness, reverse=True)


def _picture(pixels: np.ndarray, marks: Marks, label: np.ndarray, fractures: np.ndarray) -> Card:
    true_bones = upright_to_rotated(label[None][[not np.isnan(label).any()]])
    boxes = {
        "true bone": true_bones,
        "predicted bone": marks.bones,
        "true fracture": fractures,
        "predicted fracture": marks.fractures,
    }
    panels = [whole(pixels)]
    panels += [close_up(pixels, bone, CLOSE_UP_SIDES) for bone in [*marks.bones, *true_bones][:1]]
    lines = [(style, points(line)) for style, drawn in marks.lines.items() for line in drawn]
    return {
        "panels": [panel._asdict() for panel in panels],
        "outlines": outlines(boxes),
        "lines": lines,
        "heat": None if marks.heat_map is None else heat(*marks.heat_map),
        "scores": marks.fractures[:, 5].tolist(),
    }
