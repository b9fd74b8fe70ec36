"""What a model says of one study. Boxes and points are in the original images' pixels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from datamodules.cohort.studies import Status
from datamodules.geometry.mapping import Affine
from datamodules.images.image import View
from lightning_modules.evaluation.tables import (
    BOX_COLUMNS,
    STUDY_COLUMNS,
    BoxKind,
    Predictions,
    Thresholds,
)


class HeatMap(NamedTuple):
    values: np.ndarray  # rows × columns, from 0 to 1
    window: np.ndarray  # x1, y1, x2, y2

    @property
    def from_cells(self) -> Affine:
        steps = (self.window[2:] - self.window[:2]) / self.values.shape[::-1]
        return Affine.similarity(self.window[:2]) @ Affine.scaling(*steps)

    @classmethod
    def upright(cls, values: np.ndarray, from_cells: Affine) -> "HeatMap":
        """A map that may be turned, on an upright grid around it."""
        window = from_cells.upright_boxes(np.array([0, 0, *values.shape[::-1]], float))
        columns, rows = np.maximum((window[2:] - window[:2]) / from_cells.zoom, 1).round()
        grid = cls(np.empty((int(rows), int(columns))), window)
        to_grid = grid.from_cells.inverse @ from_cells
        return cls(to_grid.warp(values, grid.values.shape[::-1], cv2.BORDER_CONSTANT), window)


def _no_boxes() -> np.ndarray:
    return np.empty((0, 6))


@dataclass(frozen=True)
class Marks:
    """What was found in one image. Boxes are rows of cx, cy, w, h, angle, score, best first."""

    view: View | None = None
    used: bool = False  # the probability rests on this image
    note: str = ""  # why it was not used, or what is unusual about it
    bones: np.ndarray = field(default_factory=_no_boxes)
    fractures: np.ndarray = field(default_factory=_no_boxes)
    heat_maps: tuple[HeatMap, ...] = ()  # one for each bone
    lines: dict[str, list[np.ndarray]] = field(default_factory=dict)  # by style; each (points, 2)

    @property
    def heat_map(self) -> HeatMap | None:
        return self.heat_maps[0] if self.heat_maps else None

    def moved(self, mapping: Affine) -> "Marks":
        return replace(
            self,
            bones=mapping.rotated_boxes(self.bones),
            fractures=mapping.rotated_boxes(self.fractures),
            heat_maps=tuple(
                HeatMap(heat.values, mapping.upright_boxes(heat.window)) for heat in self.heat_maps
            ),
            lines={style: list(map(mapping.points, lines)) for style, lines in self.lines.items()},
        )

    def joined(self, other: "Marks") -> "Marks":
        """With those of another wrist in the same image."""
        fractures = np.vstack([self.fractures, other.fractures])
        lines = {
            style: [*self.lines.get(style, []), *other.lines.get(style, [])]
            for style in self.lines | other.lines
        }
        return replace(
            self,
            bones=np.vstack([self.bones, other.bones]),
            fractures=fractures[np.argsort(-fractures[:, 5], kind="stable")],
            heat_maps=self.heat_maps + other.heat_maps,
            lines=lines,
        )


class Finding(NamedTuple):
    """Stage 2's answer, of either method."""

    probability: float  # not calibrated
    marks: list[Marks]  # for each sighting, in its excerpt's pixels
    members: Mapping[str, float] = {}  # the probabilities of a method's single classifiers


@dataclass(frozen=True)
class Answer:
    """`p_fracture` and `decision` are None where the study was not assessed."""

    status: Status
    reason: str = ""
    p_fracture: float | None = None
    decision: bool | None = None
    images: Sequence[Marks] = ()  # in the order of the input; none where a file was refused
    members: Mapping[str, float] = field(default_factory=dict)

    @property
    def marks(self) -> dict[str, Marks]:
        """By view. Repeats are "AP 2" and so on."""
        counts, named = Counter[str](), {}
        for marks in self.images:
            view = marks.view or "unknown"
            counts[view] += 1
            named[view if counts[view] == 1 else f"{view} {counts[view]}"] = marks
        return named

    def decided(self, thresholds: Thresholds) -> "Answer":
        """With a decision, and only the fracture boxes that pass: none for "no fracture"."""
        decision = None if self.p_fracture is None else self.p_fracture >= thresholds.study
        least = thresholds.box if decision else np.inf
        images = [
            replace(m, fractures=m.fractures[m.fractures[:, 5] >= least]) for m in self.images
        ]
        return replace(self, decision=decision, images=images)


class NamedAnswer(NamedTuple):
    study: str
    paths: Sequence[str]  # in the order of `answer.images`
    answer: Answer


def tabulate(answers: Iterable[NamedAnswer]) -> Predictions:
    """Only the images that were used have rows."""
    studies, boxes = [], []
    for study, paths, answer in answers:
        studies.append((study, answer.status.value, answer.p_fracture, answer.reason))
        for path, marks in zip(paths, answer.images, strict=False):
            if not marks.used:
                continue
            view = str(marks.view)
            for kind, found in ((BoxKind.BONE, marks.bones), (BoxKind.FRACTURE, marks.fractures)):
                boxes += [(study, view, path, kind.value, *row) for row in found]
    return Predictions(
        pd.DataFrame(studies, columns=STUDY_COLUMNS).astype({"p_fracture": float}),
        pd.DataFrame(boxes, columns=BOX_COLUMNS).astype({"score": float}),
    )
