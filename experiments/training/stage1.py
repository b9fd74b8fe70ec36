"""Train a fold's localizer, or reuse one that was trained alike."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from platformdirs import user_cache_path
from safetensors.torch import save

from callbacks.curves import read_curves
from callbacks.tracking import Tracker
from datamodules.cohort.bones import prefer_labelled
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.loaders.bones import PictureFormat, WholePictureDataModule, fit_long_side
from datamodules.storage.atomic import claim, staged
from experiments.training.settings import RunSettings, Stage1Settings
from experiments.training.trainer import CURVES, fit
from lightning_modules.stage1.detector import LocalizerKind
from lightning_modules.stage1.familiarity import Familiarity, describe
from lightning_modules.stage1.module import BoneLocalizer, LocalizerSpec
from lightning_modules.training.pretrained import fetch_weights
from lightning_modules.training.weights import load_weights, serialized

STAGE, WEIGHTS = "stage1", "stage1.safetensors"
# The last release that changed what stage 1 learns. Older localizers are not reused.
_TRAINING_RELEASE = "0.1.0"
_MAX_FAMILIAR_CROPS = 1500


def obtain_localizer(
    settings: RunSettings,
    cohort: Cohort,
    tracker: Tracker,
    initial: BoneLocalizer | None = None,
) -> BoneLocalizer | None:
    """None for `localizer=annotated`."""
    stage1 = settings.stage1
    if stage1 is None:
        return None
    spec = localizer_spec(settings.localizer, stage1, cohort)
    weights = None if initial else fetch_weights(stage1.backbone, stage1.weights, STAGE)
    torch.manual_seed(stage1.seed)
    if initial is None:
        localizer = BoneLocalizer(spec)
    else:
        localizer = BoneLocalizer(replace(spec, architecture=initial.spec.architecture))
        localizer.load_state_dict(initial.state_dict())
    start = serialized(initial) if initial else save(weights or {})
    folder = settings.out / "localizers" / _key(settings, stage1, localizer.spec, cohort, start)

    with claim(folder):
        if folder.exists() or _copy_from_another_run(folder):
            print(f"Stage 1: reusing {folder}")
        else:
            if weights is not None:
                localizer.detector.load_backbone(weights)
            data = WholePictureDataModule(
                cohort,
                picture_format=spec.picture_format,
                augmentation=stage1.augmentation,
                window=stage1.window,
                steps=stage1.schedule.steps,
                batch_size=stage1.schedule.batch_size,
                seed=stage1.seed,
                workers=settings.trainer.loader_workers,
            )
            work = folder.with_name(f".{folder.name}.work")
            fit(
                localizer,
                data,
                settings.trainer,
                stage=STAGE,
                folder=work,
                seed=stage1.seed,
                tracker=tracker,
            )
            work.rename(folder)
    load_weights(localizer, folder / WEIGHTS)
    tracker.log_curve(STAGE, read_curves(folder / CURVES))
    _announce(folder)
    return localizer.to(settings.trainer.device)


def localizer_spec(
    kind: LocalizerKind, stage1: Stage1Settings, cohort: Cohort | None
) -> LocalizerSpec:
    """Without a cohort to fit it to, the picture has its largest size."""
    architecture: dict
    if kind == LocalizerKind.FASTER_RCNN:
        from lightning_modules.stage1.faster_rcnn import read_config

        architecture = {"config": read_config(stage1.d2_config)}
    else:
        architecture = {"backbone": stage1.backbone, "channels": stage1.one_stage_channels}
    long_side = stage1.long_side
    if stage1.bone_pixels is not None and cohort is not None:
        long_side = fit_long_side(cohort, stage1.bone_pixels, limit=long_side)
    picture_format = PictureFormat(long_side, stage1.short_side, stage1.clahe_clip)
    return LocalizerSpec(
        kind,
        architecture,
        picture_format,
        stage1.schedule,
        stage1.min_score,
        stage1.confident_score,
        mirror_check=True,
        grid=0.5,
    )


def fit_familiarity(localizer: BoneLocalizer, cohort: Cohort, located: pd.DataFrame) -> Familiarity:
    """On the crops that stage 2 trains and validates on."""
    bones = prefer_labelled(cohort.part(Part.TRAIN), located).drop_duplicates("path")
    bones = bones[:: len(bones) // _MAX_FAMILIAR_CROPS + 1]
    patients = bones.path.map(cohort.images.set_index("path").patient)
    descriptions = [
        describe(localizer, cohort.pictures[path], bone)
        for path, bone in zip(bones.path, bones[UPRIGHT_COLUMNS].to_numpy(float), strict=True)
    ]
    return Familiarity.fit(np.array(descriptions), list(patients))


def _key(
    settings: RunSettings,
    stage1: Stage1Settings,
    spec: LocalizerSpec,
    cohort: Cohort,
    first_weights: bytes,
) -> str:
    """A name for all that the trained weights depend on. Files count by their contents."""
    processes = settings.trainer.processes(stage1.schedule.batch_size)
    causes = [
        _TRAINING_RELEASE,
        cohort.content_hash,
        settings.fold,
        settings.trainer.precision,
        {name: part for name, part in asdict(spec).items() if name not in ("mirror_check", "grid")},
        asdict(stage1.augmentation),
        stage1.window,
        stage1.seed,
        hashlib.sha256(first_weights).hexdigest(),
        *[processes] * (processes > 1),
    ]
    digest = hashlib.sha256(json.dumps(causes, sort_keys=True).encode()).hexdigest()
    return f"{spec.kind}-fold{settings.fold}-{digest[:16]}"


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
