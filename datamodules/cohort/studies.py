"""A study is one wrist at one visit: a list of sightings, of any length."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from datamodules.geometry.excerpts import Excerpt
from datamodules.images.image import View


class Status(StrEnum):
    """From the most trustworthy answer to none."""

    OK = "ok"
    PARTIAL = "partial"  # an image could not be used, and several views remain
    SINGLE_VIEW = "single_view"
    VIEW_IN_DOUBT = "view_in_doubt"
    SEVERAL_WRISTS = "several_wrists"
    NOT_ASSESSED = "not_assessed"


class SearchedImage(NamedTuple):
    """An image after the finder."""

    view: View | None  # as it is stated
    excerpts: list[Excerpt]  # one for each wrist


@dataclass(frozen=True, eq=False)
class Sighting:
    """One bone in one image."""

    view: View
    excerpt: Excerpt
    bone: np.ndarray  # x1, y1, x2, y2, in the excerpt's pixels
    score: float = 1

    @property
    def degrees_to_upright(self) -> float:
        """Without a finder, an image is taken as it lies."""
        return 0 if self.excerpt.wrist is None else self.excerpt.wrist.degrees_to_upright

    def holds(self, boxes: np.ndarray) -> np.ndarray:
        """Which of the rotated boxes are centred in the bone."""
        within = (boxes[:, :2] >= self.bone[:2]) & (boxes[:, :2] <= self.bone[2:])
        return within[:, 0] & within[:, 1]

    def of_whole_wrist(self) -> "Sighting":
        wrist = self.excerpt.wrist
        return self if wrist is None else replace(self, bone=wrist.region())
