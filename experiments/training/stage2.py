"""Train stage 2's networks: the model's own, and those of each inner fold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from callbacks.tracking import Tracker
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part, inner_folds
from datamodules.errors import InputError
from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.loaders.crops import (
    CropDataModule,
    CropSamples,
    Jitter,
    LabelledRegion,
    TrainingStudy,
)
from experiments.training.initial import Start
from experiments.training.learner import Trained, sighted_studies
from experiments.training.plan import (
    bone_sizes,
    fit_crop_format,
    fit_jitter,
    fit_plan,
    fracture_boxes,
    network_spec,
)
from experiments.training.settings import RunSettings, Stage2Settings
from experiments.training.trainer import fit
from lightning_modules.inference.protocols import Localizer, Method, Tensors
from lightning_modules.parts import find_part
from lightning_modules.stage2.committee import TorchCropReader
from lightning_modules.stage2.losses import Loss
from lightning_modules.stage2.method import NetworkMethod
from lightning_modules.stage2.module import FractureModule
from lightning_modules.stage2.network import FractureNetwork, anchor_grid, build_network
from lightning_modules.stage2.spec import NetworkSpec
from lightning_modules.training.schedule import Schedule

log = logging.getLogger(__name__)


def train_networks(
    settings: RunSettings,
    stage2: Stage2Settings,
    cohort: Cohort,
    localizer: Localizer,
    start: Start,
    work: Path,
    tracker: Tracker,
) -> Trained:
    known, validation = cohort.known(), cohort.part(Part.VALIDATION)
    sizes = bone_sizes(stage2, cohort, localizer)
    crop_format = fit_crop_format(stage2, sizes[:, 0])
    if isinstance(start.stage2, tuple):
        size = start.stage2[0].plan.crop_format.size
        if size != crop_format.size:
            log.info(
                "init=: crops keep that model's size of %s px, not %s.", size, crop_format.size
            )
        crop_format = replace(crop_format, size=size)
    shelved = shelve_studies(stage2, cohort, localizer, crop_format, work / "samples")

    def among(images: pd.DataFrame) -> list[TrainingStudy]:
        return [shelved[name] for name in images.study.unique() if name in shelved]

    studies = among(known if stage2.inner_folds else cohort.part(Part.TRAIN))
    boxes, views = fracture_boxes(studies), {one.view for study in studies for one in study.regions}
    spec = network_spec(stage2, fit_plan(stage2, crop_format, views, boxes))
    schedule, jitter = stage2.schedule.fitted(len(studies)), fit_jitter(stage2, cohort, localizer)
    committees = _Committees(settings, stage2, spec, schedule, jitter, start, work, tracker)
    coverage = _anchor_coverage(stage2, spec, boxes) if spec.plan.boxes else None
    anchors = "no boxes" if coverage is None else f"anchors cover {coverage:.0%} of the boxes"
    log.info(f"Stage 2: {len(studies)} studies, {crop_format.size} px crops, {anchors}")

    held_out: list[tuple[Method, pd.DataFrame]] = []
    if stage2.inner_folds:
        splits = list(known.groupby(inner_folds(known, stage2.inner_folds)))
        rests = [among(known.drop(held.index)) for _, held in splits]
        if any(len({study.fractured for study in rest}) < 2 for rest in rests):
            raise InputError(
                f"{stage2.inner_folds} inner folds need two training patients of each class. "
                "Add studies, or pass stage2.inner_folds=0."
            )
        method = committees.train(0, studies, [])
        for number, ((_, held), rest) in enumerate(zip(splits, rests, strict=True), start=1):
            held_out.append((committees.train(number, rest, among(held)), held))
    else:
        method = committees.train(0, studies, among(validation))
        held_out.append((method, validation))
    facts = {
        "studies": len(studies),
        "steps": schedule.steps,
        "crop_size": crop_format.size,
        "bone_share": float(np.median(sizes[:, 1])),
        "shift_jitter": jitter.shift,
        "scale_jitter": jitter.scale,
        "anchor_coverage": coverage,
        "device": settings.trainer.device,
        "precision": settings.trainer.training_precision,
    }
    return Trained(method, held_out, facts)


def shelve_studies(
    stage2: Stage2Settings,
    cohort: Cohort,
    localizer: Localizer,
    crop_format: CropFormat,
    shelf: Path,
) -> dict[str, TrainingStudy]:
    shelf.unlink(missing_ok=True)
    studies = {}
    for study in sighted_studies(cohort, cohort.known(), localizer, stage2.views):
        regions = []
        for sighting, fractures in zip(study.sightings, study.fractures, strict=True):
            degrees = sighting.degrees_to_upright if stage2.crop.upright else 0
            region = BoneRegion.cut(sighting.excerpt.pixels, sighting.bone, crop_format, degrees)
            regions.append(LabelledRegion.shelve(shelf, sighting.view, region, fractures))
        studies[study.name] = TrainingStudy(study.name, regions, study.fractured)
    return studies


def untrained_module(
    stage2: Stage2Settings, spec: NetworkSpec, schedule: Schedule
) -> FractureModule:
    loss = find_part(stage2.loss.name, Loss)(stage2.loss.focal_gamma, stage2.loss.smooth_l1_beta)
    matcher = stage2.matcher if spec.plan.boxes else None
    return FractureModule(build_network(spec), loss, matcher, schedule)


def _anchor_coverage(stage2: Stage2Settings, spec: NetworkSpec, boxes: np.ndarray) -> float:
    """The share of the boxes that an anchor matches unforced."""
    anchors, parts = anchor_grid(spec), torch.tensor(boxes).float().split(32)
    return (
        torch.cat([stage2.matcher(anchors, part[:, None]).covered for part in parts])
        .float()
        .mean()
        .item()
    )


@dataclass(frozen=True)
class _Committees:
    """Every committee of a fold is made alike, so that one's threshold holds for another."""

    settings: RunSettings
    stage2: Stage2Settings
    spec: NetworkSpec
    schedule: Schedule
    jitter: Jitter
    start: Start
    work: Path
    tracker: Tracker

    def train(
        self, inner_fold: int, studies: Sequence[TrainingStudy], validation: Sequence[TrainingStudy]
    ) -> NetworkMethod:
        """`inner_fold` is 0 for the model's own."""
        stage2, hardware, networks = self.stage2, self.settings.trainer, []
        for member in range(stage2.networks):
            seed = (
                self.settings.seed * (stage2.inner_folds + 1) + inner_fold
            ) * stage2.networks + member
            stage = f"stage2-inner{inner_fold}" if inner_fold else "stage2"
            stage += f"-{member + 1}" if member else ""
            data = CropDataModule(
                CropSamples(studies, stage2.augmentation, self.jitter),
                validation,
                balanced=stage2.balanced,
                steps=self.schedule.steps,
                batch_size=self.schedule.batch_size,
                seed=seed,
                workers=hardware.loader_workers,
            )
            module = self._first_module(member, seed)
            folder = self.work if stage == "stage2" else self.work / stage
            fit(module, data, hardware, stage=stage, folder=folder, seed=seed, tracker=self.tracker)
            networks.append(module.network)
        return NetworkMethod(self.spec, TorchCropReader(self.spec, networks))

    def _first_module(self, member: int, seed: int) -> FractureModule:
        stage2, start = self.stage2, self.start.stage2
        torch.manual_seed(seed)
        module = untrained_module(stage2, self.spec, self.schedule)
        if isinstance(start, tuple):
            _take_weights(module.network, self.spec, *start, member)
        elif start is not None:
            stages = module.pretrained_part()
            stages.load_state_dict({name: start[name] for name in stages.state_dict()})
        return module


def _take_weights(
    network: FractureNetwork, spec: NetworkSpec, theirs: NetworkSpec, tensors: Tensors, member: int
) -> None:
    """All of them, but for the anchors' last layers where this run's anchors lie otherwise."""
    prefix = f"networks.{member % theirs.networks}."
    weights = {name: torch.tensor(tensors[prefix + name]) for name in network.state_dict()}
    ours, other = spec.plan, theirs.plan
    counts = len(ours.anchor_shapes[0]), len(other.anchor_shapes[0])
    if ours.anchor_angles != other.anchor_angles or counts[0] != counts[1]:
        log.info("init=: this run has other anchors, so the box heads' last layers start anew.")
        weights = {n: w for n, w in weights.items() if not (".heads." in n and ".last." in n)}
    network.load_state_dict(weights, strict=False)
