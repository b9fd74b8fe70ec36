"""The networks' way of answering for a study: from sightings to crops, and back."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from scipy.special import expit

from datamodules.cohort.studies import Sighting
from datamodules.geometry.crops import BoneRegion
from datamodules.geometry.mapping import Affine
from datamodules.images.image import View
from lightning_modules.inference.answers import Finding, HeatMap, Marks
from lightning_modules.inference.merging import merge_boxes
from lightning_modules.inference.protocols import CropReader, Stored, Turn
from lightning_modules.stage2.spec import NetworkSpec

RESCORING_FROM = 0.5


class NetworkMethod:
    def __init__(
        self, spec: NetworkSpec, reader: CropReader, turn: Turn = attrgetter("degrees_to_upright")
    ) -> None:
        self.spec, self.reader, self.turn = spec, reader, turn
        self.views = spec.plan.views

    def stored(self) -> Stored:
        return Stored(self.spec, {"stage2": self.reader.tensors()})

    def objection(self, sighting: Sighting) -> str:
        return ""

    def assess(self, sightings: Sequence[Sighting], side: str) -> Finding:
        spec, crop_format = self.spec, self.spec.plan.crop_format
        crops = [
            BoneRegion.cut(
                s.excerpt.pixels, s.bone, crop_format, self.turn(s) if spec.upright else 0
            ).crop()
            for s in sightings
        ]
        greys = np.stack([crop.grey for crop in crops])
        views = np.array([list(View).index(sighting.view) for sighting in sightings])
        logit, boxes, heat_maps = self.reader(greys, views)
        if spec.mirror:
            other, back = (
                self.reader(greys[..., ::-1].copy(), views),
                Affine.mirror(crop_format.size),
            )
            logit, heat_maps = (
                (logit + other.logit) / 2,
                (heat_maps + other.heat_maps[..., ::-1]) / 2,
            )
            boxes = [
                merge_boxes([own, back.rotated_boxes(mirrored)])
                for own, mirrored in zip(boxes, other.boxes, strict=True)
            ]
        probability = float(expit(logit))

        marks = []
        for crop, found, heat in zip(crops, boxes, heat_maps, strict=True):
            to_excerpt = crop.from_source.inverse
            found = to_excerpt.rotated_boxes(found.astype(float) if spec.plan.boxes else found[:0])
            if spec.rescoring and probability >= RESCORING_FROM:
                found[:, 5] += probability
            from_cells = to_excerpt @ Affine.similarity(zoom=crop_format.size / len(heat))
            marks.append(Marks(fractures=found, heat_maps=(HeatMap.upright(heat, from_cells),)))
        return Finding(probability, marks)
