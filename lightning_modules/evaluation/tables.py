"""The tables that a model's answers and the truth travel in."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from datamodules.geometry.boxes import ROTATED_COLUMNS

STUDY_COLUMNS = ["study", "status", "p_fracture", "reason"]
BOX_COLUMNS = ["study", "view", "path", "kind", *ROTATED_COLUMNS, "score"]


class BoxKind(StrEnum):
    BONE = "bone"
    FRACTURE = "fracture"


@dataclass(frozen=True)
class Thresholds:
    """A study is called fractured, and a box passes, at or above these."""

    study: float = 0.5
    box: float = 0.5


@dataclass(frozen=True)
class Truth:
    """A cohort's two tables. Only the studies that were predicted are ever judged."""

    images: pd.DataFrame
    fractures: pd.DataFrame

    def labels(self, studies: pd.DataFrame) -> pd.Series:
        return studies.study.map(self.images.groupby("study").fractured.first())

    def labelled(self, predictions: "Predictions") -> pd.DataFrame:
        return predictions.studies.assign(fractured=self.labels(predictions.studies))

    def images_of(self, studies: pd.DataFrame) -> pd.DataFrame:
        return self.images[self.images.study.isin(studies.study)]


@dataclass(frozen=True)
class Predictions:
    """A row per study, and a row per box in the original image's pixels."""

    studies: pd.DataFrame
    boxes: pd.DataFrame

    def calibrated(self, calibration: Callable | None) -> "Predictions":
        if calibration is None:
            return self
        probability = calibration(self.studies.p_fracture)
        return Predictions(self.studies.assign(p_fracture=probability), self.boxes)

    def decided(self, thresholds: Thresholds) -> "Predictions":
        """With a `decision`, empty where not assessed, and only the boxes that pass.

        A study that is decided "no fracture" keeps no fracture box.
        """
        probability = self.studies.p_fracture
        decision = (probability >= thresholds.study).astype("Int64").mask(probability.isna())
        studies = self.studies[STUDY_COLUMNS].copy()
        studies.insert(3, "decision", decision)
        cleared = self.boxes.study.isin(studies.study[probability < thresholds.study])
        passing = (self.boxes.score >= thresholds.box) & ~cleared
        return Predictions(studies, self.boxes[(self.boxes.kind == BoxKind.BONE) | passing])
