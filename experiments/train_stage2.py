"""Fit stage 2's crops and anchors to the training studies, and train it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from callbacks.tracking import Tracker
from datamodules.bones import labelled_bones
from datamodules.boxes import UPRIGHT_COLUMNS
from datamodules.cohort import Cohort
from datamodules.crops import CropFormat, fit_crop_size
from datamodules.folds import Part, Split, inner_splits
from datamodules.paired_crops import PairedCropDataModule
from datamodules.pose import fit_pose_window
from datamodules.studies import LocatedStudy
from experiments.settings import CropSettings, RunSettings, Stage2Settings
from experiments.trainer import Hardware, fit
from lightning_modules.answers import Answer, NamedAnswer, tabulate
from lightning_modules.classifier import NetworkClassifier
from lightning_modules.evaluation.tables import Predictions
from lightning_modules.pipeline import Pipeline
from lightning_modules.pretrained import Weights
from lightning_modules.stage2 import DetectorSpec, FractureDetector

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
    split: Split | None = None,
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
        split=split,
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
    splits = inner_splits(cohort.known(), stage2.networks) if committee else [None]
    detectors: list[FractureDetector] = []
    held_out: list[NamedAnswer] = []
    for number, split in enumerate(splits):
        seed = settings.seed * len(splits) + number
        data = paired_crops(stage2, cohort, located, crop_format, hardware, seed, split)
        if not detectors:  # all share their anchors, so that their outputs can be averaged
            boxes = data.boxes(data.training + data.validation * committee)
            spec = detector_spec(stage2, crop_format.size, boxes)
        torch.manual_seed(seed)
        detector = _first_detector(spec, start, number)
        if not detectors:
            facts = _introduce(detector, data, boxes, stage2.networks, hardware)
        stage = f"stage2-{number + 1}" if number else "stage2"
        folder = work / stage if number else work
        fit(detector, data, hardware, stage=stage, folder=folder, seed=seed, tracker=tracker)
        detectors.append(detector)
        held_out += _answers(detector, data.validation) if committee else []
    out_of_fold = tabulate(sorted(held_out, key=lambda named: named.study)) if committee else None
    return TrainedNetwork(NetworkClassifier(detectors), crop_format, out_of_fold, facts)


def _first_detector(
    spec: DetectorSpec, start: Pipeline | Weights | None, number: int
) -> FractureDetector:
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


def _introduce(
    detector: FractureDetector,
    data: PairedCropDataModule,
    boxes: np.ndarray,
    networks: int,
    hardware: Hardware,
) -> dict[str, Any]:
    """Print the facts of the training that is about to begin, and return them."""
    size, studies = detector.spec.crop_size, len(data.training + data.validation * (networks > 1))
    coverage = (
        detector.anchor_coverage(torch.tensor(boxes).float()) if detector.spec.boxes else None
    )
    anchors = "no boxes" if coverage is None else f"anchors cover {coverage:.0%} of the boxes"
    committee = f"{networks} networks, " * (networks > 1)
    print(f"Stage 2: {committee}{studies} studies, {size} px crops, {anchors}")
    return {
        "studies": studies,
        "crop_size": size,
        "shift_jitter": data.shift_jitter,
        "scale_jitter": data.scale_jitter,
        "anchor_coverage": coverage,
        "device": hardware.device,
        "precision": hardware.training_precision,
    }


def _answers(detector: FractureDetector, studies: list[LocatedStudy]) -> Iterator[NamedAnswer]:
    alone = NetworkClassifier([detector])
    for study in studies:
        finding = alone.assess(study.regions, study.side)
        answer = Answer(study.status, study.reason, finding.probability, None, finding.marks)
        yield NamedAnswer(study.name, study.paths, answer)
