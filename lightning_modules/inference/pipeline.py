"""Both stages joined: pictures → bones → crops → answers in the pictures' own pixels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from datamodules.cohort.bones import bone_table, labelled_bones
from datamodules.cohort.studies import Status, judge_views
from datamodules.geometry.boxes import canonical, upright_to_rotated
from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.images.image import View
from datamodules.images.store import PictureStore
from lightning_modules.evaluation.calibration import Calibration
from lightning_modules.inference.answers import Answer, Marks
from lightning_modules.inference.protocols import Classifier
from lightning_modules.stage1.familiarity import Familiarity, describe, lack_of_structure
from lightning_modules.stage1.module import BoneLocalizer

Pictures = Mapping[View, np.ndarray]  # uint16, as `decode_radiograph` gives them
Bones = Mapping[View, np.ndarray]  # rows of x1, y1, x2, y2, score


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
    """A study is answered on its own, so no answer depends on the studies beside it."""

    localizer: BoneLocalizer | None
    familiarity: Familiarity | None
    classifier: Classifier
    crop_format: CropFormat
    views: list[View]
    calibration: Calibration | None = None

    def to(self, device: str) -> "Pipeline":
        self.classifier.to(device)
        if self.localizer is not None:
            self.localizer.to(device)
        return self

    def assess(self, pictures: Pictures, side: str = "", labelled: Bones | None = None) -> Answer:
        """Before any threshold. The `labelled` bones count only where there is no localizer."""
        # A GPU's TF32 convolutions would move the answers in the third decimal.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            return self._assess(pictures, side, labelled or {})

    def _assess(self, pictures: Pictures, side: str, labelled: Bones) -> Answer:
        bones = {
            view: self.localizer.locate(pixels)
            if self.localizer is not None
            else labelled.get(view, np.empty((0, 5)))
            for view, pixels in pictures.items()
        }
        regions = {
            view: BoneRegion(pictures[view], found[0, :4], self.crop_format)
            for view, found in bones.items()
            if view in self.views and len(found) == 1
        }
        objections = {
            view: self._objection(pictures[view], bones[view][0], region)
            for view, region in regions.items()
        }
        objections |= {
            view: "a second bone that is unlike the training crops"
            for view, found in bones.items()
            if view in self.views and len(found) > 1 and self._one_is_usual(pictures[view], found)
        }
        status, reason, usable = judge_views(self.views, bones, objections)
        marks = {view: Marks(bones=_rotated(found)) for view, found in bones.items()}
        if not usable:
            return Answer(status, reason, marks=marks)
        finding = self.classifier.assess({view: regions[view] for view in usable}, side)
        if not math.isfinite(finding.probability):
            return Answer(Status.NOT_ASSESSED, "the model gave no finite answer", marks=marks)
        marks |= {view: replace(m, bones=marks[view].bones) for view, m in finding.marks.items()}
        probability = float((self.calibration or float)(finding.probability))
        return Answer(status, reason, probability, None, marks, finding.members)

    def _objection(self, pixels: np.ndarray, bone: np.ndarray, region: BoneRegion) -> str:
        if emptiness := lack_of_structure(region.box()[0]):
            return emptiness
        confident = self.localizer is None or bone[4] >= self.localizer.spec.confident_score
        if not self._is_familiar(pixels, bone, confident):
            return "a crop unlike the training crops"
        return self.classifier.objection(region)

    def _one_is_usual(self, pixels: np.ndarray, bones: np.ndarray) -> bool:
        """Then they are no pair of wrists. The picture is in doubt, but the other view is not."""
        return sum(self._is_familiar(pixels, bone, confident=False) for bone in bones) == 1

    def _is_familiar(self, pixels: np.ndarray, bone: np.ndarray, confident: bool) -> bool:
        if self.localizer is None or self.familiarity is None:
            return True
        return self.familiarity.accepts(describe(self.localizer, pixels, bone[:4]), confident)


def _rotated(bones: np.ndarray) -> np.ndarray:
    return np.column_stack([canonical(upright_to_rotated(bones[:, :4])), bones[:, 4]])
