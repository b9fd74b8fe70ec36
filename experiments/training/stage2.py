"""Fit stage 2's crops and anchors to the training studies, and train it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from callbacks.tracking import Tracker
from datamodules.cohort.bones import labelled_bones
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.geometry.crops import CropFormat, fit_crop_size
from datamodules.geometry.pose import fit_pose_window
from datamodules.loaders.crops import PairedCropDataModule
from experiments.training.settings import CropSettings, RunSettings, Stage2Settings
from experiments.training.trainer import Hardware, fit
from lightning_modules.evaluation.tables import Predictions
from lightning_modules.inference.answers import Answer, NamedAnswer, tabulate
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage2.method import NetworkClassifier
from lightning_modules.stage2.module import DetectorSpec, FractureDetector
from lightning_modules.training.pretrained import Weights

_MAX_POSE_PICTURES = 300


def choose_crop_format(crop: CropSettings, cohort: Cohort) -> CropFormat:
    labelled = labelled_bones(cohort.part(Part.TRAIN))
    bones, size, window = labelled[UPRIGHT_COLUMNS].to_numpy(float), crop.size, None
    if crop.follow_bones:
        size = fit_crop_size(bones, crop.margin, limit=size)
    if crop.upright:
        some = list(zip(labelled.path, bones, strict=True))[:_MAX_POSE_PICTURES]
        window = fit_pose_window((cohort.pictures[path], bone) for path, bone in some)
    return CropFormat(size, crop.margin, crop.clahe_clip, window)


def detector_spec(stage2: Stage2Settings, crop_size: int, boxes: np.ndarray) -> DetectorSpec:
    """`boxes` are the training fractures, in crop pixels."""
    return DetectorSpec(
        crop_size=crop_size,
        architecture=stage2.architecture,
        anchors=stage2.anchors.build(boxes, stage2.architecture.strides),
        matcher=stage2.matcher,
        loss=stage2.loss,
        selector=stage2.selector,
        schedule=stage2.schedule,
        boxes=stage2.boxes and len(boxes) > 0,
        rescoring=stage2.rescoring,
    )


def paired_crops(
    stage2: Stage2Settings,
    cohort: Cohort,
    located: pd.DataFrame,
    crop_format: CropFormat,
    hardware: Hardware,
    seed: int,
) -> PairedCropDataModule:
    return PairedCropDataModule(
        cohort,
        located,
        crop_format=crop_format,
        views=stage2.views,
        augmentation=stage2.augmentation,
        balanced=stage2.balanced,
        steps=stage2.schedule.steps,
        batch_size=stage2.schedule.batch_size,
        seed=seed,
        workers=hardware.loader_workers,
    )


class TrainedNetwork(NamedTuple):
    classifier: NetworkClassifier
    crop_format: CropFormat
    out_of_fold: Predictions | None  # a committee's, which has learnt from the validation patients
    facts: dict[str, Any]


def train_network(
    settings: RunSettings,
    stage2: Stage2Settings,
    cohort: Cohort,
    located: pd.DataFrame,
    start: Pipeline | Weights | None,
    work: Path,
    tracker: Tracker,
) -> TrainedNetwork:
    """From a trained pipeline, a backbone's weights or nothing."""
    crop_format = choose_crop_format(stage2.crop, cohort)
    if isinstance(start, Pipeline):
        crop_format = replace(crop_format, size=start.crop_format.size)
    committee, hardware = stage2.networks > 1, settings.trainer
    whole = paired_crops(stage2, cohort, located, crop_format, hardware, settings.seed)
    parts = whole.cross_fitted(cohort, located, stage2.networks) if committee else [whole]
    studies = parts[0].training + (parts[0].validation if committee else [])
    # All networks share their anchors, so that their outputs can be averaged.
    boxes = whole.boxes(studies)
    spec = detector_spec(stage2, crop_format.size, boxes)
    detectors = [_first_detector(spec, start, n, data.seed) for n, data in enumerate(parts)]

    coverage = detectors[0].anchor_coverage(torch.tensor(boxes).float()) if spec.boxes else None
    anchors = "no boxes" if coverage is None else f"anchors cover {coverage:.0%} of the boxes"
    networks = f"{len(parts)} networks, " if committee else ""
    print(f"Stage 2: {networks}{len(studies)} studies, {crop_format.size} px crops, {anchors}")
    for number, (detector, data) in enumerate(zip(detectors, parts, strict=True), start=1):
        stage = "stage2" if number == 1 else f"stage2-{number}"
        folder = work if number == 1 else work / stage
        fit(detector, data, hardware, stage=stage, folder=folder, seed=data.seed, tracker=tracker)
    facts = {
        "studies": len(studies),
        "crop_size": crop_format.size,
        "shift_jitter": whole.shift_jitter,
        "scale_jitter": whole.scale_jitter,
        "anchor_coverage": coverage,
        "device": hardware.device,
        "precision": hardware.training_precision,
    }
    out_of_fold = _out_of_fold(detectors, parts) if committee else None
    return TrainedNetwork(NetworkClassifier(detectors), crop_format, out_of_fold, facts)


def _first_detector(
    spec: DetectorSpec, start: Pipeline | Weights | None, number: int, seed: int
) -> FractureDetector:
    torch.manual_seed(seed)
    if isinstance(start, Pipeline):
        assert isinstance(start.classifier, NetworkClassifier)
        trained = start.classifier.detectors
        detector = FractureDetector(replace(spec, anchors=start.classifier.spec.anchors))
        detector.load_state_dict(trained[number % len(trained)].state_dict())
        return detector
    detector = FractureDetector(spec)
    if start is not None:
        stages = detector.pretrained_part()
        stages.load_state_dict({name: start[name] for name in stages.state_dict()})
    return detector


def _out_of_fold(
    detectors: list[FractureDetector], parts: list[PairedCropDataModule]
) -> Predictions:
    """Each study's answer from the one network that did not learn from it."""
    answers = []
    for detector, data in zip(detectors, parts, strict=True):
        for study in data.validation:
            finding = NetworkClassifier([detector]).assess(study.regions, study.side)
            answer = Answer(study.status, study.reason, finding.probability, None, finding.marks)
            answers.append(NamedAnswer(study.name, study.paths, answer))
    return tabulate(sorted(answers, key=lambda named: named.study))
