"""What stage 2 fits to the training studies before it trains: crops, jitter and anchors."""

from collections.abc import Sequence

import numpy as np

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.cohort.listing import list_studies
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.geometry.crops import CropFormat, fit_crop_size
from datamodules.images.image import View
from datamodules.loaders.crops import Jitter, TrainingStudy
from experiments.training.learner import sighted_studies
from experiments.training.settings import Stage2Settings
from lightning_modules.inference.protocols import Localizer
from lightning_modules.stage1.spec import LocalizerKind
from lightning_modules.stage2.spec import NetworkSpec, Plan

_MAX_FITTING_IMAGES = 400
_NORMAL_MEDIAN_DEVIATION = 0.6745


def bone_sizes(stage2: Stage2Settings, cohort: Cohort, localizer: Localizer) -> np.ndarray:
    """For a sample of the training bones: the longer side in pixels, and in wrist sizes."""
    training = cohort.part(Part.TRAIN)
    training = training[training.view.isin(stage2.views)]
    labelled = training.dropna(subset=UPRIGHT_COLUMNS)
    images = labelled if len(labelled) else training
    images = images[:: len(images) // _MAX_FITTING_IMAGES + 1]
    sides = [
        (
            side := (s.bone[2:] - s.bone[:2]).max(),
            side / s.excerpt.wrist.size if s.excerpt.wrist else 0,
        )
        for study in sighted_studies(cohort, images, localizer, stage2.views)
        for s in study.sightings
    ]
    if not sides:
        raise InputError(
            f"No training image in {' or '.join(stage2.views)} has a bone. Check stage2.views."
        )
    return np.array(sides)


def fit_crop_format(stage2: Stage2Settings, bone_sides: np.ndarray) -> CropFormat:
    crop = stage2.crop
    size = fit_crop_size(bone_sides, crop.margin, crop.size) if crop.follow_bones else crop.size
    return CropFormat(size, crop.margin, crop.clahe_clip, crop.local_contrast)


def fracture_boxes(studies: Sequence[TrainingStudy]) -> np.ndarray:
    """Every fracture (N, 5), in the pixels of its unjittered crop."""
    crops = (crop for study in studies if study.fractured for crop in study.plain().crops)
    return np.vstack([np.empty((0, 5)), *(crop.boxes for crop in crops if crop.boxes is not None)])


def fit_plan(
    stage2: Stage2Settings, crop_format: CropFormat, views: set[View], boxes: np.ndarray
) -> Plan:
    anchors = stage2.anchors.build(boxes, stage2.architecture.strides)
    has_boxes = stage2.boxes and len(boxes) > 0
    return Plan(crop_format, anchors.shapes, anchors.angles, sorted(views), has_boxes)


def network_spec(stage2: Stage2Settings, plan: Plan) -> NetworkSpec:
    return NetworkSpec(
        stage2.architecture,
        plan,
        stage2.selector,
        upright=stage2.crop.upright,
        mirror=stage2.mirror,
        rescoring=stage2.rescoring,
        networks=stage2.networks,
    )


def fit_jitter(stage2: Stage2Settings, cohort: Cohort, localizer: Localizer) -> Jitter:
    """Stage 1's error on the validation images. By medians, so that gross misses blur no crop."""
    least, pairs = stage2.augmentation.min_jitter, []
    labelled = cohort.part(Part.VALIDATION).dropna(subset=UPRIGHT_COLUMNS)
    if localizer.kind != LocalizerKind.WRIST:
        for study in list_studies(labelled.head(_MAX_FITTING_IMAGES), cohort.store, labelled=True):
            for excerpt in (image.excerpts[0] for image in study.images):
                pairs += [
                    (excerpt.labelled_bone, bone[:4]) for bone in localizer.locate(excerpt)[:1]
                ]
    if not pairs:
        return Jitter(least, least)
    true, found = (upright_to_rotated(np.array(bones)) for bones in zip(*pairs, strict=True))
    sides = true[:, 2:4].max(axis=1)
    shift = np.median(np.abs(found[:, :2] - true[:, :2]) / sides[:, None]) / (
        1 + 2 * stage2.crop.margin
    )
    scale = np.median(np.abs(np.log(found[:, 2:4].max(axis=1) / sides)))
    return Jitter(
        *(max(float(error) / _NORMAL_MEDIAN_DEVIATION, least) for error in (shift, scale))
    )
