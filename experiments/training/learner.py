"""What a fold asks of a method in training, and the sightings that every method learns from."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.listing import list_studies
from datamodules.cohort.studies import SearchedImage, Sighting
from datamodules.images.image import View
from lightning_modules.inference.protocols import Localizer, Method
from lightning_modules.stage1.spec import LocalizerKind


class Trained(NamedTuple):
    method: Method
    # Methods made as it was, each with the rows of studies that it did not learn from. Their
    # answers calibrate it. Without inner folds, it is the method itself on the validation patients.
    held_out: list[tuple[Method, pd.DataFrame]]
    facts: dict[str, Any]


class SightedStudy(NamedTuple):
    name: str
    side: str
    sightings: list[Sighting]
    fractures: list[np.ndarray]  # for each sighting, in its excerpt's pixels
    fractured: int


def sighted_studies(
    cohort: Cohort, images: pd.DataFrame, localizer: Localizer, views: Sequence[View]
) -> Iterator[SightedStudy]:
    """By the labelled bone where there is one, and else by stage 1."""
    images = images[images.view.isin(views)]
    labels = dict(zip(images.study, images.fractured, strict=True))
    for study in list_studies(images, cohort.store, labelled=True):
        found = [
            _sighting(image, localizer, cohort.fracture_boxes(path))
            for image, path in zip(study.images, study.paths, strict=True)
        ]
        if usable := [pair for pair in found if pair is not None]:
            sightings, fractures = map(list, zip(*usable, strict=True))
            yield SightedStudy(study.name, study.side, sightings, fractures, labels[study.name])


def _sighting(
    image: SearchedImage, localizer: Localizer, fractures: np.ndarray
) -> tuple[Sighting, np.ndarray] | None:
    """Of several bones, the one with a fracture box. None where that does not tell."""
    assert image.view is not None
    candidates = []
    for excerpt in image.excerpts:
        labelled = None if localizer.kind == LocalizerKind.WRIST else excerpt.labelled_bone
        boxes = excerpt.to_image.inverse.rotated_boxes(fractures)
        for bone in localizer.locate(excerpt) if labelled is None else [labelled]:
            candidates.append((Sighting(image.view, excerpt, bone[:4]), boxes))
    if len(candidates) > 1:
        candidates = [
            (sighting, boxes) for sighting, boxes in candidates if sighting.holds(boxes).any()
        ]
    return candidates[0] if candidates else None
