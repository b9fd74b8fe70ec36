"""Both stages joined: pictures → bones → crops → answers in the pictures' own pixels."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from datamodules.bones import bone_table, labelled_bones
from datamodules.boxes import UPRIGHT_COLUMNS, canonical, transform_boxes, upright_to_rotated
from datamodules.cohort_tables import View
from datamodules.crops import CropFormat
from datamodules.pairs import stack_crops
from datamodules.picture_store import PictureStore
from datamodules.studies import LocatedStudy, locate_studies
from lightning_modules.evaluation.tables import (
    BOX_COLUMNS,
    STUDY_COLUMNS,
    BoxKind,
    Predictions,
    Thresholds,
)
from lightning_modules.stage1 import BoneLocalizer
from lightning_modules.stage2 import FractureDetector

STUDIES_PER_BATCH = 8


class Finding(NamedTuple):
    probability: float
    boxes: dict[View, np.ndarray]  # rows of cx, cy, w, h, angle, score, in the picture's pixels
    heat_maps: dict[View, np.ndarray]  # over the view's crop


def locate_bones(
    localizer: BoneLocalizer | None, images: pd.DataFrame, pictures: PictureStore
) -> pd.DataFrame:
    """The bone table of `images`. Without a localizer, their labelled boxes."""
    if localizer is None:
        return labelled_bones(images)
    paths = tqdm(images.path, "Locating bones", delay=2, mininterval=2)
    return bone_table({path: localizer.locate(pictures[path]) for path in paths})


@dataclass(frozen=True)
class Pipeline:
    localizer: BoneLocalizer | None
    detector: FractureDetector
    crop_format: CropFormat
    views: list[View]
    thresholds: Thresholds = field(default_factory=Thresholds)

    def predict(
        self, images: pd.DataFrame, pictures: PictureStore, bones: pd.DataFrame | None = None
    ) -> Predictions:
        """Answer for pictures (`study`, `view`, `path`), before any threshold.

        A table of `bones` takes the place of stage 1.
        """
        if bones is None:
            bones = locate_bones(self.localizer, images, pictures)
        studies = locate_studies(images, bones, pictures, self.crop_format, self.views)
        usable = [study for study in studies if study.regions]
        probabilities, rows = {}, _bone_rows(images, bones)
        for start in tqdm(range(0, len(usable), STUDIES_PER_BATCH), "Predicting", delay=2):
            batch = usable[start : start + STUDIES_PER_BATCH]
            for study, finding in zip(batch, self.assess(batch), strict=True):
                probabilities[study.name] = finding.probability
                for view, boxes in finding.boxes.items():
                    names = study.name, view.value, study.paths[view], BoxKind.FRACTURE.value
                    rows += [(*names, *box) for box in boxes]

        answers = [(s.name, s.status.value, probabilities.get(s.name), s.reason) for s in studies]
        table = pd.DataFrame(rows, columns=BOX_COLUMNS).astype({"score": float})
        return Predictions(
            pd.DataFrame(answers, columns=STUDY_COLUMNS).astype({"p_fracture": float}),
            table.sort_values(["study", "view"], kind="stable", ignore_index=True),
        )

    def assess(self, studies: list[LocatedStudy]) -> list[Finding]:
        """Located bones in; probability, boxes and heat maps out."""
        crops = [{view: region.crop() for view, region in s.regions.items()} for s in studies]
        batch = stack_crops([{view: crop.grey for view, crop in pair.items()} for pair in crops])
        batch = {name: values.to(self.detector.device) for name, values in batch.items()}
        probabilities, *per_picture = (t.cpu().numpy() for t in self.detector.predict_step(batch))
        outputs = zip(*per_picture, strict=True)

        findings = [Finding(float(probability), {}, {}) for probability in probabilities]
        for finding, pair in zip(findings, crops, strict=True):
            for view, crop in pair.items():
                boxes, scores, kept, finding.heat_maps[view] = next(outputs)
                boxes = transform_boxes(boxes[kept].astype(float), np.linalg.inv(crop.from_picture))
                finding.boxes[view] = np.column_stack([boxes, scores[kept]])
        return findings


def _bone_rows(images: pd.DataFrame, bones: pd.DataFrame) -> list[tuple]:
    found = images[["study", "view", "path"]].merge(bones, on="path")
    boxes = canonical(upright_to_rotated(found[UPRIGHT_COLUMNS].to_numpy()))
    return [
        (row.study, row.view, row.path, BoxKind.BONE.value, *box, row.score)
        for row, box in zip(found.itertuples(), boxes, strict=True)
    ]
