"""A study as stage 2 sees it: the region round the bone in each usable view."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.images.image import View
from datamodules.images.store import PictureStore, map_in_threads


class Status(StrEnum):
    OK = "ok"
    SINGLE_VIEW = "single_view"
    NOT_ASSESSED = "not_assessed"


class ListedStudy(NamedTuple):
    name: str
    side: str  # L, R, or empty where it is not known
    paths: dict[View, str]
    bones: dict[View, np.ndarray]  # for each picture, rows of x1, y1, x2, y2, score


@dataclass(frozen=True)
class LocatedStudy:
    name: str
    side: str
    status: Status
    reason: str
    paths: dict[View, str]
    regions: dict[View, BoneRegion]  # the usable views, AP first; none where not assessed


def judge_views(
    views: Sequence[View], bones: Mapping[View, Sized], objections: Mapping[View, str] = {}
) -> tuple[Status, str, list[View]]:
    """The status, its reason, and those of `views` that are usable. `bones` has each picture's."""
    usable, reasons, ambiguous = [], [], False
    for view in sorted(set(views)):
        if view not in bones:
            reasons.append(f"no {view} picture")
        elif not len(bones[view]):
            reasons.append(f"no bone found in {view}")
        elif objections.get(view):
            reasons.append(f"{objections[view]} in {view}")
        elif len(bones[view]) > 1:
            reasons.append(f"{len(bones[view])} bones found in {view} (both wrists?)")
            ambiguous = True
        else:
            usable.append(view)
    if ambiguous or not usable:
        return Status.NOT_ASSESSED, "; ".join(reasons), []
    return Status.SINGLE_VIEW if reasons else Status.OK, "; ".join(reasons), usable


def list_studies(images: pd.DataFrame, bones: pd.DataFrame) -> Iterator[ListedStudy]:
    """Join pictures (`study`, `view`, `path`, and `side` if known) with a bone table."""
    by_path = bones.groupby("path")[[*UPRIGHT_COLUMNS, "score"]]
    bones_of = {path: rows.to_numpy(float) for path, rows in by_path}
    for name, rows in images.groupby("study", sort=False):
        paths = dict(zip(map(View, rows.view), rows.path, strict=True))
        found = {view: bones_of.get(path, np.empty((0, 5))) for view, path in paths.items()}
        sides = [side for side in rows.get("side", []) if side in ("L", "R")]
        yield ListedStudy(name, sides[0] if sides else "", paths, found)


def locate_studies(
    images: pd.DataFrame,
    bones: pd.DataFrame,
    pictures: PictureStore,
    crop_format: CropFormat,
    views: Sequence[View],
) -> list[LocatedStudy]:
    """Only `views` are looked at."""

    def locate(study: ListedStudy) -> LocatedStudy:
        status, reason, usable = judge_views(views, study.bones)
        regions = {
            view: BoneRegion(pictures[study.paths[view]], study.bones[view][0, :4], crop_format)
            for view in usable
        }
        return LocatedStudy(study.name, study.side, status, reason, study.paths, regions)

    return map_in_threads(locate, list(list_studies(images, bones)), "Cropping")
