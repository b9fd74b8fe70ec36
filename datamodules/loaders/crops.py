"""The LightningDataModule of stage 2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader

from datamodules.errors import InputError
from datamodules.geometry.crops import BoneRegion, Crop
from datamodules.images.image import View
from datamodules.loaders.augmentation import CropAugmentation
from datamodules.loaders.batches import LabelledCrop, LabelledCrops, collate_studies
from datamodules.loaders.sampling import TrainingStream, balanced_pool
from datamodules.storage.cache import Shelved

_MAX_DEVIATIONS = 2.5
_MAX_VALIDATION_STUDIES = 200  # they only draw a curve


class LabelledRegion(NamedTuple):
    """A sighting for training. Its pixels wait on disk."""

    view: View
    outline: BoneRegion  # without pixels
    pixels: Shelved
    fractures: np.ndarray  # (M, 5), in the pixels of the region's source

    @classmethod
    def shelve(
        cls, shelf: Path, view: View, region: BoneRegion, fractures: np.ndarray
    ) -> "LabelledRegion":
        outline = replace(region, pixels=np.empty((0, 0)))
        return cls(view, outline, Shelved.append(shelf, region.pixels), fractures)

    def region(self) -> BoneRegion:
        return replace(self.outline, pixels=self.pixels.read())

    def labelled(self, crop: Crop, fractured: int) -> LabelledCrop:
        boxes = crop.from_source.rotated_boxes(self.fractures)
        boxes = boxes[((boxes[:, :2] >= 0) & (boxes[:, :2] <= len(crop.grey))).all(axis=1)]
        # A fractured study's image without a box is unknown ground, not healthy bone.
        return LabelledCrop(crop.grey, self.view, boxes if len(boxes) or not fractured else None)


class TrainingStudy(NamedTuple):
    name: str
    regions: list[LabelledRegion]
    fractured: int

    def plain(self) -> LabelledCrops:
        crops = [one.labelled(one.region().crop(), self.fractured) for one in self.regions]
        return LabelledCrops(crops, self.fractured)


class Jitter(NamedTuple):
    """Standard deviations of a training crop's error."""

    shift: float  # as a share of its side
    scale: float  # of the logarithm of its side


@dataclass(frozen=True)
class CropSamples:
    studies: Sequence[TrainingStudy]
    augmentation: CropAugmentation
    jitter: Jitter

    def __call__(self, index: int, rng: np.random.Generator) -> LabelledCrops:
        _, regions, fractured = self.studies[index]
        if len(regions) > 1 and rng.random() < self.augmentation.view_dropout:
            dropped = rng.integers(len(regions))
            rest = [region for at, region in enumerate(regions) if at != dropped]
            # Without the only image that shows it, a fracture would be a false label.
            if any(len(one.fractures) for one in rest) or not len(regions[dropped].fractures):
                regions = rest
        return LabelledCrops([self._crop(region, fractured, rng) for region in regions], fractured)

    def _crop(self, one: LabelledRegion, fractured: int, rng: np.random.Generator) -> LabelledCrop:
        changes, errors = self.augmentation, rng.standard_normal(3)
        errors = errors.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        crop = one.region().crop(
            errors[:2] * self.jitter.shift,
            np.exp(errors[2] * self.jitter.scale) * changes.draw_zoom(rng),
            changes.draw_degrees(rng),
            partial(changes.degradation, rng=rng),
        )
        grey, view, known = one.labelled(crop, fractured)
        grey, boxes = changes.flip_and_shade(
            grey, np.empty((0, 5)) if known is None else known, rng
        )
        return LabelledCrop(grey, view, None if known is None else boxes)


class CropDataModule(pl.LightningDataModule):
    """Serves flat batches of whole studies, each with all its views."""

    def __init__(
        self,
        samples: CropSamples,
        validation: Sequence[TrainingStudy],
        *,
        balanced: bool,
        steps: int,
        batch_size: int,
        seed: int,
        workers: int = 0,
    ) -> None:
        super().__init__()
        self.batch_size, self.workers = batch_size, workers
        self.validation = validation[:_MAX_VALIDATION_STUDIES]
        labels = np.array([study.fractured for study in samples.studies])
        if len(set(labels)) < 2:
            raise InputError(
                "The training studies in which a bone is known do not cover both classes. "
                "Label more bone boxes, or check stage2.views."
            )
        pool = balanced_pool(labels) if balanced else np.arange(len(labels))
        self.stream = TrainingStream(samples, pool, steps * batch_size, seed)

    def train_dataloader(self) -> DataLoader:
        return self.stream.batches(self.batch_size, collate_studies, self.workers, self.trainer)

    def val_dataloader(self) -> DataLoader:
        studies: Any = [study.plain() for study in self.validation]
        return DataLoader(studies, self.batch_size, collate_fn=collate_studies)
