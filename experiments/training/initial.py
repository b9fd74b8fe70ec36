"""What a fold's networks start from: a trained model, a backbone's weights, or nothing."""

from dataclasses import asdict, dataclass

import timm

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.errors import InputError
from experiments.results.models import find_model
from experiments.training.settings import RunSettings
from lightning_modules.inference.protocols import Tensors
from lightning_modules.stage1.spec import LocalizerSpec
from lightning_modules.stage2.blend import BlendSpec
from lightning_modules.stage2.spec import NetworkSpec
from lightning_modules.training.pretrained import (
    PRETRAINED,
    RANDOM,
    Weights,
    fetch_weights,
    require_backbone,
)


@dataclass(frozen=True)
class Start:
    stage1: tuple[LocalizerSpec, Tensors] | Weights | None = None
    stage2: tuple[NetworkSpec, Tensors] | Weights | None = None
    seen: frozenset[int] = frozenset()  # the images that a trained model has learnt from


def starting_point(settings: RunSettings, cohort: Cohort) -> Start:
    trained = Start() if settings.init is None else _trained(settings, settings.init, cohort)
    stage1, stage2 = trained.stage1, trained.stage2
    if settings.stage1 and stage1 is None:
        stage1 = fetch_weights(settings.stage1.backbone, settings.stage1.weights, "stage1")
    if settings.stage2 and stage2 is None:
        backbone, source = settings.stage2.architecture.backbone, settings.stage2.weights
        if timm.is_model(backbone):
            stage2 = fetch_weights(backbone, source, "stage2")
        elif source in (PRETRAINED, RANDOM):
            require_backbone(backbone, "stage2", settings.stage2.architecture.levels)
        else:
            raise InputError(
                f"stage2.weights is for timm's backbones. Let {backbone} load its own."
            )
    return Start(stage1, stage2, trained.seen)


def _trained(settings: RunSettings, init: str, cohort: Cohort) -> Start:
    """An ensemble gives a member to each fold."""
    model = find_model(init)
    # With inner folds, every study validates.
    inner = settings.stage2 is not None and settings.stage2.inner_folds > 0
    held_out = cohort.images.path[cohort.parts.notna() & (inner | (cohort.parts != Part.TRAIN))]
    if seen := sum(model.has_seen(cohort.fingerprints[path]) for path in held_out):
        raise InputError(
            f"init={init} has learnt from {seen} of this fold's validation and test images, so "
            "their results would be optimistic. Fine-tune on another cohort."
        )
    pipeline = model.members[settings.fold % len(model.members)]
    (first, first_tensors), (second, tensors) = (
        pipeline.localizer.stored(),
        pipeline.method.stored(),
    )
    if isinstance(second, BlendSpec):
        second = second.own
    if settings.stage2 is None or not isinstance(second, NetworkSpec):
        raise InputError("init= fine-tunes networks. The texture method trains anew in seconds.")
    needed = [
        f"stage2.architecture.{name}={value}"
        for name, value in asdict(second.architecture).items()
        if value != getattr(settings.stage2.architecture, name)
    ]
    has_stage1 = settings.stage1 is not None and isinstance(first, LocalizerSpec)
    if has_stage1 and first.kind != settings.localizer:
        needed.append(f"localizer={first.kind}")
    if needed:
        raise InputError(f"init={init} is another network. Pass {' '.join(needed)}.")
    stage1 = (first, first_tensors["stage1"]) if has_stage1 else None
    return Start(stage1, (second, tensors["stage2"]), model.seen)
