"""Fit stage 2's crops and anchors to the training studies, and train it."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from datamodules.bones import labelled_bones
from datamodules.boxes import UPRIGHT_COLUMNS
from datamodules.cohort import Cohort
from datamodules.crops import CropFormat, fit_crop_size
from datamodules.folds import Part
from datamodules.paired_crops import PairedCropDataModule
from experiments.settings import CropSettings, RunSettings, Stage2Settings
from experiments.trainer import fit
from lightning_modules.networks.backbone import STRIDES
from lightning_modules.pretrained import Weights
from lightning_modules.stage2 import DetectorSpec, FractureDetector


def choose_crop_format(crop: CropSettings, cohort: Cohort) -> CropFormat:
    size = crop.size
    if crop.follow_bones:
        bones = labelled_bones(cohort.part(Part.TRAIN))[UPRIGHT_COLUMNS].to_numpy()
        size = fit_crop_size(bones, crop.margin, limit=size)
    return CropFormat(size, crop.margin, crop.clahe_clip)


def detector_spec(stage2: Stage2Settings, crop_size: int, boxes: np.ndarray) -> DetectorSpec:
    """`boxes` are the training fractures, in crop pixels."""
    return DetectorSpec(
        crop_size=crop_size,
        architecture=stage2.architecture,
        anchors=stage2.anchors.build(boxes, STRIDES),
        matcher=stage2.matcher,
        loss=stage2.loss,
        selector=stage2.selector,
        schedule=stage2.schedule,
        boxes=stage2.boxes and len(boxes) > 0,
        rescoring=stage2.rescoring,
    )


def train_detector(
    settings: RunSettings,
    cohort: Cohort,
    located: pd.DataFrame,
    crop_format: CropFormat,
    weights: Weights | None,
    curves: Path,
) -> tuple[FractureDetector, dict[str, float | None]]:
    """Return the trained module, and what was measured on its training data."""
    stage2 = settings.stage2
    data = PairedCropDataModule(
        cohort,
        located,
        crop_format=crop_format,
        views=stage2.views,
        augmentation=stage2.augmentation,
        balanced=stage2.balanced,
        steps=stage2.schedule.steps,
        batch_size=stage2.schedule.batch_size,
        seed=settings.seed,
        workers=settings.trainer.loader_workers,
    )
    boxes = data.training_boxes()
    torch.manual_seed(settings.seed)
    detector = FractureDetector(detector_spec(stage2, crop_format.size, boxes))
    if weights is not None:
        detector.pretrained_part().load_state_dict(weights, strict=True)

    coverage = (
        detector.anchor_coverage(torch.tensor(boxes).float()) if detector.spec.boxes else None
    )
    anchors = "no boxes" if coverage is None else f"anchors cover {coverage:.0%} of the boxes"
    print(f"Stage 2: {len(data.training)} studies, {crop_format.size} px crops, {anchors}")
    fit(detector, data, settings.trainer, "Stage 2", curves)
    return detector, {
        "studies": len(data.training),
        "crop_size": crop_format.size,
        "shift_jitter": data.shift_jitter,
        "scale_jitter": data.scale_jitter,
        "anchor_coverage": coverage,
    }
