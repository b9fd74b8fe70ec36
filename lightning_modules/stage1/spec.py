"""All that it takes to rebuild stage 1, its weights aside. It imports no torch."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from datamodules.geometry.framing import Framing


class LocalizerKind(StrEnum):
    FASTER_RCNN = "faster_rcnn"
    ONE_STAGE = "one_stage"
    WRIST = "wrist"  # the finder's wrist region is the bone
    ANNOTATED = "annotated"  # the labelled boxes are the bones


@dataclass(frozen=True)
class LocalizerSpec:
    kind: LocalizerKind
    architecture: dict[str, Any]
    framing: Framing
    min_score: float  # below it, no bone is found
    confident_score: float  # in a whole image, a further bone counts from it on
    # Corners are rounded to so many input pixels. Else another processor's last digit would
    # change the crop's grey levels.
    grid: float = 0.25
    mirror_check: bool | None = None  # set only in models from before the finder
