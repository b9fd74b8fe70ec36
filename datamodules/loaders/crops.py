"""The LightningDataModule of stage 2."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
import pytorch_lightning as pl
from torch.utils.data import DataLoader

from datamodules.cohort.bones import localizer_error, prefer_labelled
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part, inner_splits
from datamodules.cohort.studies import LocatedStudy, locate_studies
from datamodules.errors import InputError
from datamodules.geometry.boxes import transform_boxes
from datamodules.geometry.crops import BoneRegion, Crop, CropFormat
from datamodules.images.image import View
from datamodules.loaders.augmentation import CropAugmentation
from datamodules.loaders.batches import LabelledPair, collate_pairs
from datamodules.loaders.sampling import TrainingStream, balanced_pool

_MAX_DEVIATIONS = 2.5


class PairedCropDataModule(pl.LightningDataModule):
    """Serves AP and LA crops. `located` is stage 1's bone table.

    Training crops come from the labelled bone where there is one, jittered by stage 1's error on
    the validation pictures. Validation crops come from `located`, as test crops do.
    """

    def __init__(
        self,
        cohort: Cohort,
        located: pd.DataFrame,
        *,
        crop_format: CropFormat,
        views: Sequence[View],
        augmentation: CropAugmentation,
        balanced: bool,
        steps: int,
        batch_size: int,
        seed: int,
        workers: int = 0,
    ) -> None:
        super().__init__()
        self.augmentation, self.batch_size, self.workers = augmentation, batch_size, workers
        self.crop_format, self.views, self.balanced = crop_format, views, balanced
        self.steps, self.seed = steps, seed
        training, validation = cohort.part(Part.TRAIN), cohort.part(Part.VALIDATION)
        known = cohort.known()
        self.labels = dict(zip(known.study, known.fractured, strict=True))
        self.fractures = {path: cohort.fracture_boxes(path) for path in known.path}
        self.training = self._usable(cohort, training, prefer_labelled(training, located))
        self.validation = self._usable(cohort, validation, located)
        shift, scale = localizer_error(validation, located)
        self.shift_jitter = max(shift / (1 + 2 * crop_format.margin), augmentation.min_jitter)
        self.scale_jitter = max(scale, augmentation.min_jitter)
        self.stream = self._stream()

    def cross_fitted(self, cohort: Cohort, located: pd.DataFrame, count: int) -> list[Self]:
        """The same patients, dealt anew for a committee: each validates exactly one network.

        Those that stage 1 trained on validate on their labelled bones.
        """
        unseen = cohort.part(Part.VALIDATION)
        as_taught = self._usable(cohort, unseen, prefer_labelled(unseen, located))

        def among(studies: list[LocatedStudy], images: pd.DataFrame) -> list[LocatedStudy]:
            names = set(images.study)
            return sorted((s for s in studies if s.name in names), key=lambda study: study.name)

        members = []
        for number, (training, validation) in enumerate(inner_splits(cohort.known(), count)):
            member = copy(self)
            member.training = among(self.training + as_taught, training)
            member.validation = among(self.training + self.validation, validation)
            member.seed = self.seed * count + number
            member.stream = member._stream()
            members.append(member)
        return members

    def train_dataloader(self) -> DataLoader:
        return self.stream.batches(self.batch_size, collate_pairs, self.workers, self.trainer)

    def val_dataloader(self) -> DataLoader:
        pairs: Any = [self.plain_pair(study) for study in self.validation]
        return DataLoader(pairs, self.batch_size, collate_fn=collate_pairs)

    def boxes(self, studies: list[LocatedStudy]) -> np.ndarray:
        """Every fracture (N, 5), in the pixels of its unjittered crop."""
        pairs = map(self.plain_pair, studies)
        return np.vstack([np.empty((0, 5)), *(b for pair in pairs for b in pair.boxes.values())])

    def plain_pair(self, study: LocatedStudy) -> LabelledPair:
        return self._label(study, {view: region.crop() for view, region in study.regions.items()})

    def _usable(
        self, cohort: Cohort, images: pd.DataFrame, bones: pd.DataFrame
    ) -> list[LocatedStudy]:
        studies = locate_studies(images, bones, cohort.pictures, self.crop_format, self.views)
        return [study for study in studies if study.regions]

    def _stream(self) -> TrainingStream:
        labels = np.array([self.labels[study.name] for study in self.training])
        if len(set(labels)) < 2:
            raise InputError(
                f"The training studies with a bone in {' or '.join(self.views)} do not cover both "
                "classes. Label more bone boxes, or check stage2.views."
            )
        pool = balanced_pool(labels) if self.balanced else np.arange(len(labels))
        return TrainingStream(self._augmented_pair, pool, self.steps * self.batch_size, self.seed)

    def _augmented_pair(self, index: int, rng: np.random.Generator) -> LabelledPair:
        study = self.training[index]
        views = list(study.regions)
        if len(views) > 1 and rng.random() < self.augmentation.view_dropout:
            del views[rng.integers(len(views))]
        pair = self._label(study, {view: self._jitter(study.regions[view], rng) for view in views})
        for view in views:
            boxes = pair.boxes.get(view, np.empty((0, 5)))
            pair.crops[view], boxes = self.augmentation.flip_and_shade(pair.crops[view], boxes, rng)
            if view in pair.boxes:
                pair.boxes[view] = boxes
        return pair

    def _jitter(self, region: BoneRegion, rng: np.random.Generator) -> Crop:
        errors = rng.standard_normal(3).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        zoom = np.exp(errors[2] * self.scale_jitter) * self.augmentation.draw_zoom(rng)
        degrees = self.augmentation.draw_degrees(rng)
        return region.crop(errors[:2] * self.shift_jitter, zoom, degrees)

    def _label(self, study: LocatedStudy, crops: dict[View, Crop]) -> LabelledPair:
        fractured, known = self.labels[study.name], {}
        for view, crop in crops.items():
            boxes = transform_boxes(self.fractures[study.paths[view]], crop.from_picture)
            boxes = boxes[((boxes[:, :2] >= 0) & (boxes[:, :2] <= len(crop.grey))).all(axis=1)]
            # A fractured study's picture without a box is unknown ground, not healthy bone.
            if len(boxes) or not fractured:
                known[view] = boxes
        return LabelledPair({view: crop.grey for view, crop in crops.items()}, known, fractured)
