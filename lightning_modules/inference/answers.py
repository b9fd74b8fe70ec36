"""What a model says of one study. Boxes and points are in the original pictures' pixels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.cohort.studies import Status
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


@dataclass(frozen=True)
class Marks:
    """What was found in one picture. Boxes are rows of cx, cy, w, h, angle, score, best first."""

    bones: np.ndarray = field(default_factory=lambda: np.empty((0, 6)))
    fractures: np.ndarray = field(default_factory=lambda: np.empty((0, 6)))
    heat_map: HeatMap | None = None
    lines: dict[str, np.ndarray] = field(default_factory=dict)  # by style: (lines, points, 2)


class Finding(NamedTuple):
    """Stage 2's answer, of either method."""

    probability: float  # not calibrated
    marks: dict[View, Marks]
    members: Mapping[str, float] = {}  # the probabilities of a method's single classifiers


@dataclass(frozen=True)
class Answer:
    """`p_fracture` and `decision` are None where the study was not assessed."""

    status: Status
    reason: str = ""
    p_fracture: float | None = None
    decision: bool | None = None
    marks: dict[View, Marks] = field(default_factory=dict)
    members: Mapping[str, float] = field(default_factory=dict)

    def decided(self, thresholds: Thresholds) -> "Answer":
        """With a decision, and only the fracture boxes that pass."""
        marks = {
            view: replace(found, fractures=found.fractures[found.fractures[:, 5] >= thresholds.box])
            for view, found in self.marks.items()
        }
        decision = None if self.p_fracture is None else self.p_fracture >= thresholds.study
        return replace(self, decision=decision, marks=marks)


class NamedAnswer(NamedTuple):
    study: str
    paths: Mapping[View, str]
    answer: Answer


def tabulate(answers: Iterable[NamedAnswer]) -> Predictions:
    studies, boxes = [], []
    for study, paths, answer in answers:
        studies.append((study, answer.status.value, answer.p_fracture, answer.reason))
        for view, marks in sorted(answer.marks.items()):
            for kind, found in ((BoxKind.BONE, marks.bones), (BoxKind.FRACTURE, marks.fractures)):
                boxes += [(study, view.value, paths[view], kind.value, *row) for row in found]
    return Predictions(
        pd.DataFrame(studies, columns=STUDY_COLUMNS).astype({"p_fracture": float}),
        pd.DataFrame(boxes, columns=BOX_COLUMNS).astype({"score": float}),
    )
