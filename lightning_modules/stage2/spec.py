"""All that it takes to rebuild stage 2's networks, their weights aside. It imports no torch."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from datamodules.geometry.crops import CropFormat
from datamodules.images.image import View

STRIDES = (8, 16, 32)
MAX_NETWORKS = 20  # in a committee


@dataclass(frozen=True)
class Architecture:
    backbone: str  # a timm name, or a class of the user's
    levels: int  # fewer than three leaves out the backbone's coarsest stages
    channels: int
    context: bool
    pyramid: bool
    shared_heads: bool
    head: str  # any_view, paper, or a class of the user's
    fusion: bool  # False replaces the head: each crop is classified alone
    peak_cells: int  # above 0, the study's logit also reads that many top cells of the box map

    def __post_init__(self) -> None:
        if not 1 <= self.levels <= len(STRIDES):
            raise ValueError(f"levels must be from 1 to {len(STRIDES)}")

    @property
    def strides(self) -> tuple[int, ...]:
        return STRIDES[: self.levels]


@dataclass(frozen=True)
class Selection:
    candidates: int  # the best anchors of a crop that are decoded
    nms_iou: float | None  # None switches suppression off
    max_boxes: int

    def __post_init__(self) -> None:
        if min(self.candidates, self.max_boxes) < 1:
            raise ValueError("candidates and max_boxes must be 1 or more")


@dataclass(frozen=True)
class Plan:
    """What is fitted to the training data, before any network trains."""

    crop_format: CropFormat
    anchor_shapes: list[list[tuple[float, float]]]  # each level's w and h, in crop pixels
    anchor_angles: list[float]
    views: list[View]
    boxes: bool  # False trains on study labels alone, and predicts no box


@dataclass(frozen=True)
class NetworkSpec:
    architecture: Architecture
    plan: Plan
    selection: Selection
    upright: bool = True  # crops are turned until the fingers point up
    mirror: bool = False  # answers are averaged with those on the mirror images
    rescoring: bool = False
    networks: Annotated[int, Field(ge=1, le=MAX_NETWORKS)] = 1
    edge_pose_window: float | None = None  # only in models from before the finder
