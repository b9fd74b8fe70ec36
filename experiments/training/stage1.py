"""Train a fold's localizer, or reuse one that was trained alike."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from platformdirs import user_cache_path
from safetensors.numpy import save

from callbacks.curves import read_curves
from callbacks.tracking import Tracker
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.cohort.listing import list_studies
from datamodules.geometry.boxes import UPRIGHT_COLUMNS, upright_to_rotated
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import Framing, WholeImage, WristWindow
from datamodules.images.store import finder_digest
from datamodules.loaders.bones import BoneDataModule, BoneSamples
from datamodules.storage.atomic import claim, staged
from datamodules.storage.versioned import package_version
from experiments.results.identity import digest
from experiments.training.initial import Start
from experiments.training.inputs import detectron2_config
from experiments.training.settings import RunSettings, Stage1Settings
from experiments.training.trainer import CURVES, fit
from lightning_modules.inference.protocols import BoneDetector, Localizer
from lightning_modules.stage1.detector import build_detector
from lightning_modules.stage1.familiarity import Familiarity, describe
from lightning_modules.stage1.localizers import AnnotatedLocalizer, NetworkLocalizer, WristLocalizer
from lightning_modules.stage1.module import BoneModule, TorchBoneDetector
from lightning_modules.stage1.spec import LocalizerKind, LocalizerSpec
from lightning_modules.training.arrays import fill, tensors_of
from lightning_modules.training.weights import load_weights

STAGE, WEIGHTS = "stage1", "stage1.safetensors"
_MAX_FITTING_IMAGES = 1500
_MIN_LONG_SIDE = 128
_WINDOW_ROOM = 1.3  # beyond the bones' farthest edges, for the finder's error
log = logging.getLogger(__name__)


def obtain_localizer(
    settings: RunSettings, cohort: Cohort, start: Start, tracker: Tracker
) -> Localizer:
    stage1 = settings.stage1
    if stage1 is None:
        wrists = settings.localizer == LocalizerKind.WRIST
        return WristLocalizer() if wrists else AnnotatedLocalizer()
    labelled = cohort.part(Part.TRAIN).dropna(subset=UPRIGHT_COLUMNS)
    framing = _fit_framing(stage1, cohort, labelled)
    torch.manual_seed(stage1.seed)
    if isinstance(start.stage1, tuple):
        architecture = start.stage1[0].architecture
        if architecture != detector_architecture(settings.localizer, stage1):
            log.info("init=: stage 1 keeps that model's network and anchors, whatever stage1 says.")
        detector = fill(build_detector(settings.localizer, architecture), start.stage1[1]).train()
    else:
        architecture = detector_architecture(settings.localizer, stage1)
        detector = build_detector(settings.localizer, architecture)
        if start.stage1 is not None:
            detector.load_backbone(start.stage1)
    module = BoneModule(detector, stage1.schedule.fitted(len(labelled)))
    # All that the weights depend on. No threshold of inference and no fracture box is among it.
    causes = [
        package_version(),
        [
            [cohort.digests[path], *bone]
            for path, *bone in labelled[["path", *UPRIGHT_COLUMNS]].values
        ],
        finder_digest(cohort.store.finder),
        [architecture, asdict(framing), asdict(module.schedule), asdict(stage1.augmentation)],
        [stage1.window, stage1.seed, settings.trainer.precision],
        settings.trainer.processes(module.schedule.batch_size),
        hashlib.sha256(save(tensors_of(detector))).hexdigest(),
    ]
    folder = (
        settings.out / "localizers" / f"{settings.localizer}-fold{settings.fold}-{digest(causes)}"
    )
    with claim(folder):
        if folder.exists() or _copy_from_another_run(folder):
            log.info("Stage 1: reusing %s", folder)
        else:
            work = folder.with_name(f".{folder.name}.work")
            work.mkdir(exist_ok=True)
            shelf = work / "samples"
            shelf.unlink(missing_ok=True)
            excerpts = _excerpts(cohort, labelled)
            data = BoneDataModule(
                BoneSamples.of(excerpts, shelf, framing, stage1.augmentation, stage1.window),
                steps=module.schedule.steps,
                batch_size=module.schedule.batch_size,
                seed=stage1.seed,
                workers=settings.trainer.loader_workers,
            )
            hardware, seed = settings.trainer, stage1.seed
            fit(module, data, hardware, stage=STAGE, folder=work, seed=seed, tracker=tracker)
            shelf.unlink()
            work.rename(folder)
    load_weights(module, folder / WEIGHTS)
    tracker.log_curve(STAGE, read_curves(folder / CURVES))
    _announce(folder)
    spec = LocalizerSpec(
        settings.localizer, architecture, framing, stage1.min_score, stage1.confident_score
    )
    trained = TorchBoneDetector(detector.to(settings.trainer.device))
    familiarity = None if cohort.store.finder else _fit_familiarity(trained, cohort, labelled)
    return NetworkLocalizer(spec, trained, familiarity)


def detector_architecture(kind: LocalizerKind, stage1: Stage1Settings) -> dict:
    if kind == LocalizerKind.FASTER_RCNN:
        return {"config": detectron2_config(stage1.d2_config)}
    return {"backbone": stage1.backbone, "channels": stage1.one_stage_channels}


def _excerpts(cohort: Cohort, labelled: pd.DataFrame) -> Iterator[Excerpt]:
    for study in list_studies(labelled, cohort.store, labelled=True):
        yield from (image.excerpts[0] for image in study.images)


def _some(labelled: pd.DataFrame) -> pd.DataFrame:
    return labelled[:: len(labelled) // _MAX_FITTING_IMAGES + 1]


def _fit_framing(stage1: Stage1Settings, cohort: Cohort, labelled: pd.DataFrame) -> Framing:
    """A wrist's window just holds the bones. A whole image shrinks until they have their size."""
    if cohort.store.finder is not None:
        reaches = [
            np.abs(e.labelled_bone.reshape(2, 2) - e.wrist.centre).max() / e.wrist.size
            for e in _excerpts(cohort, _some(labelled))
            if e.wrist and e.labelled_bone is not None
        ]
        wrist_sizes = round(2 * _WINDOW_ROOM * float(np.quantile(reaches, 0.9)), 1)
        return WristWindow(stage1.wrist_pixels, max(wrist_sizes, 1), stage1.clahe_clip)
    long_side = stage1.long_side
    if stage1.bone_pixels is not None:
        sides = upright_to_rotated(labelled[UPRIGHT_COLUMNS].to_numpy())[:, 2:4].max(axis=1)
        share = np.median(sides / cohort.sizes.loc[labelled.path].max(axis=1))
        long_side = min(max(32 * round(stage1.bone_pixels / share / 32), _MIN_LONG_SIDE), long_side)
    return WholeImage(long_side, stage1.short_side, stage1.clahe_clip)


def _fit_familiarity(detector: BoneDetector, cohort: Cohort, labelled: pd.DataFrame) -> Familiarity:
    some = _some(labelled)
    descriptions = [
        describe(detector, excerpt.pixels, excerpt.labelled_bone)
        for excerpt in _excerpts(cohort, some)
        if excerpt.labelled_bone is not None
    ]
    return Familiarity.fit(np.array(descriptions), list(some.patient))


def _link(folder: Path) -> Path:
    """The user's cache holds only links, so deleting a run deletes what it learnt from patients."""
    return user_cache_path("scaphoid") / "localizers" / folder.name


def _announce(folder: Path) -> None:
    link = _link(folder)
    with suppress(OSError):  # a read-only home only costs reuse between runs
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder.resolve())


def _copy_from_another_run(folder: Path) -> bool:
    with suppress(OSError):
        if (_link(folder) / WEIGHTS).is_file():
            with staged(folder) as scratch:
                shutil.copytree(_link(folder), scratch, dirs_exist_ok=True)
    return folder.exists()
