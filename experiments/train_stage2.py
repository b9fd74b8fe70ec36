"""Fit stage 2's crops and anchors to the training studies, and train it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load

from callbacks.tracking import Tracker
from datamodules.bones import labelled_bones
from datamodules.boxes import UPRIGHT_COLUMNS
from datamodules.cohort import Cohort
from datamodules.crops import CropFormat, fit_crop_size
from datamodules.folds import Part
from datamodules.paired_crops import PairedCropDataModule
from experiments.settings import CropSettings, RunSettings, Stage2Settings
from experiments.trainer import fit
from lightning_modules.classifier import Classifier, NetworkClassifier
from lightning_modules.networks.backbone import STRIDES
from lightning_modules.pipeline import Pipeline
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


def train_network(
    settings: RunSettings,
    stage2: Stage2Settings,
    cohort: Cohort,
    located: pd.DataFrame,
    start: Pipeline | Weights | None,
    work: Path,
    tracker: Tracker,
) -> tuple[Classifier, CropFormat, dict[str, Any]]:
    """From a trained pipeline, a backbone's weights or nothing. Also gives facts of the run."""
    crop_format = choose_crop_format(stage2.crop, cohort)
    if isinstance(start, Pipeline):
        crop_format = replace(crop_format, size=start.crop_format.size)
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
    detector = _first_detector(detector_spec(stage2, crop_format.size, boxes), start)
    coverage = (
        detector.anchor_coverage(torch.tensor(boxes).float()) if detector.spec.boxes else None
    )
    anchors = "no boxes" if coverage is None else f"anchors cover {coverage:.0%} of the boxes"
    print(f"Stage 2: {len(data.training)} studies, {crop_format.size} px crops, {anchors}")
    hardware = settings.trainer
    fit(detector, data, hardware, stage="stage2", folder=work, seed=settings.seed, tracker=tracker)
    facts = {
        "studies": len(data.training),
        "crop_size": crop_format.size,
        "shift_jitter": data.shift_jitter,
        "scale_jitter": data.scale_jitter,
        "anchor_coverage": coverage,
        "device": hardware.device,
        "precision": hardware.training_precision,
    }
    return NetworkClassifier(detector), crop_format, facts


def _first_detector(spec: DetectorSpec, start: Pipeline | Weights | None) -> FractureDetector:
    if isinstance(start, Pipeline):
        detector = FractureDetector(replace(spec, anchors=start.classifier.spec.anchors))
        detector.load_state_dict(load(start.classifier.weights()))
        return detector
    detector = FractureDetector(spec)
    if start is not None:
        detector.pretrained_part().load_state_dict(start, strict=True)
    return detector
