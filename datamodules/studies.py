"""A study as stage 2 sees it: the region round the bone in each usable view."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from datamodules.boxes import UPRIGHT_COLUMNS
from datamodules.cohort_tables import View
from datamodules.crops import BoneRegion, CropFormat
from datamodules.picture_store import PictureStore, map_in_threads


class Status(StrEnum):
    OK = "ok"
    SINGLE_VIEW = "single_view"
    NOT_ASSESSED = "not_assessed"


@dataclass(frozen=True)
class LocatedStudy:
    name: str
    status: Status
    reason: str
    paths: dict[View, str]
    regions: dict[View, BoneRegion]  # the usable views, AP first; none where not assessed


def locate_studies(
    images: pd.DataFrame,
    bones: pd.DataFrame,
    pictures: PictureStore,
    crop_format: CropFormat,
    views: Sequence[View],
) -> list[LocatedStudy]:
    """Join pictures (`study`, `view`, `path`) with a bone table. Only `views` are looked at."""
    bones_of = {path: rows.to_numpy() for path, rows in bones.groupby("path")[UPRIGHT_COLUMNS]}
    paths_of: dict[str, dict[View, str]] = {}
    for name, view, path in images[["study", "view", "path"]].to_numpy():
        paths_of.setdefault(name, {})[View(view)] = path

    def locate(name: str) -> LocatedStudy:
        paths, regions, reasons, ambiguous = paths_of[name], {}, [], False
        for view in sorted(set(views)):
            if view not in paths:
                reasons.append(f"no {view} picture")
            elif paths[view] not in bones_of:
                reasons.append(f"no bone found in {view}")
            elif len(found := bones_of[paths[view]]) > 1:
                reasons.append(f"{len(found)} bones found in {view} (both wrists?)")
                ambiguous = True
            else:
                regions[view] = BoneRegion(pictures[paths[view]], found[0], crop_format)
        if ambiguous or not regions:
            return LocatedStudy(name, Status.NOT_ASSESSED, "; ".join(reasons), paths, {})
        status = Status.SINGLE_VIEW if reasons else Status.OK
        return LocatedStudy(name, status, "; ".join(reasons), paths, regions)

    return map_in_threads(locate, list(paths_of), "Cropping")
