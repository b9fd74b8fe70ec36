"""Train a fold's localizer, or reuse one that was trained alike."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import torch
from platformdirs import user_cache_path
from safetensors.torch import save

from datamodules.atomic import claim, staged
from datamodules.cohort import Cohort
from datamodules.whole_pictures import PictureFormat, WholePictureDataModule, fit_long_side
from experiments.settings import RunSettings, Stage1Settings
from experiments.trainer import fit
from lightning_modules.bundle import STAGE1, load_weights, save_weights
from lightning_modules.localizers.detector import LocalizerKind
from lightning_modules.pretrained import Weights, fetch_weights
from lightning_modules.stage1 import BoneLocalizer, LocalizerSpec


def obtain_localizer(settings: RunSettings, cohort: Cohort) -> BoneLocalizer | None:
    """None for `localizer=annotated`."""
    stage1 = settings.stage1
    if stage1 is None:
        return None
    spec = localizer_spec(settings.localizer, stage1, cohort)
    weights = fetch_weights(stage1.backbone, stage1.weights, "stage1")
    folder = settings.out / "localizers" / _key(settings, stage1, spec, cohort, weights)
    torch.manual_seed(stage1.seed)
    localizer = BoneLocalizer(spec)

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
            with staged(folder) as scratch:
                fit(localizer, data, settings.trainer, "Stage 1", scratch / "curves")
                save_weights(localizer, scratch / STAGE1)
    load_weights(localizer, folder / STAGE1)
    _announce(folder)
    return localizer.to(settings.trainer.device)


def localizer_spec(kind: LocalizerKind, stage1: Stage1Settings, cohort: Cohort) -> LocalizerSpec:
    architecture: dict
    if kind == LocalizerKind.FASTER_RCNN:
        from lightning_modules.localizers.faster_rcnn import read_config

        architecture = {"config": read_config(stage1.d2_config)}
    else:
        architecture = {"backbone": stage1.backbone, "channels": stage1.one_stage_channels}
    long_side = stage1.long_side
    if stage1.bone_pixels is not None:
        long_side = fit_long_side(cohort, stage1.bone_pixels, limit=long_side)
    picture_format = PictureFormat(long_side, stage1.short_side, stage1.clahe_clip)
    return LocalizerSpec(
        kind,
        architecture,
        picture_format,
        stage1.schedule,
        stage1.min_score,
        stage1.confident_score,
    )


def _key(
    settings: RunSettings,
    stage1: Stage1Settings,
    spec: LocalizerSpec,
    cohort: Cohort,
    weights: Weights | None,
) -> str:
    """A name for all that the trained weights depend on. Files count by their contents."""
    causes = [
        version("scaphoid"),
        cohort.content_hash,
        settings.fold,
        settings.trainer.precision,
        asdict(spec),
        asdict(stage1.augmentation),
        stage1.window,
        stage1.seed,
        hashlib.sha256(save(weights or {})).hexdigest(),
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
        if (_link(folder) / STAGE1).is_file():
            with staged(folder) as scratch:
                shutil.copytree(_link(folder), scratch, dirs_exist_ok=True)
    return folder.exists()
