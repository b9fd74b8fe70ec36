"""A run's settings, checked before any work starts. `conf/` holds and explains the values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    with_config,
)

from callbacks.tracking import Tracking
from datamodules.errors import InputError
from datamodules.geometry.crops import MIN_SIZE, SIZE_STEP
from datamodules.images.image import View
from datamodules.loaders.augmentation import Augmentation, CropAugmentation
from experiments.training.trainer import Hardware
from lightning_modules.networks.two_view import Architecture
from lightning_modules.rotated.anchors import AnchorSettings
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.rotated.selection import BoxSelector
from lightning_modules.stage1.detector import LocalizerKind
from lightning_modules.stage2.losses import AnchorLoss
from lightning_modules.stage2.method import MAX_NETWORKS
from lightning_modules.texture.patches import Preset
from lightning_modules.texture.search import Search
from lightning_modules.training.schedule import Schedule

Settings = TypeVar("Settings")
Share = Annotated[float, Field(gt=0, le=1)]
Side = Annotated[int, Field(ge=MIN_SIZE)]


@dataclass(frozen=True)
class Stage1Settings:
    d2_config: str
    backbone: str
    weights: str
    one_stage_channels: Annotated[int, Field(gt=0, multiple_of=32)]  # FCOS has 32 norm groups
    long_side: Side
    short_side: Side
    bone_pixels: PositiveInt | None
    window: Side | None
    clahe_clip: PositiveFloat | None
    min_score: Share
    confident_score: Share
    seed: NonNegativeInt
    schedule: Schedule
    augmentation: Augmentation


@dataclass(frozen=True)
class CropSettings:
    size: Annotated[Side, Field(multiple_of=SIZE_STEP)]
    follow_bones: bool
    upright: bool
    margin: NonNegativeFloat
    clahe_clip: PositiveFloat | None


@dataclass(frozen=True)
class Stage2Settings:
    views: Annotated[list[View], Field(min_length=1)]
    weights: str
    crop: CropSettings
    architecture: Architecture
    boxes: bool
    rescoring: bool
    anchors: AnchorSettings
    matcher: Matcher
    loss: AnchorLoss
    selector: BoxSelector
    balanced: bool
    networks: Annotated[int, Field(ge=1, le=MAX_NETWORKS)]
    schedule: Schedule
    augmentation: CropAugmentation


@dataclass(frozen=True)
class TextureSettings:
    views: Annotated[list[View], Field(min_length=1)]
    maps: Annotated[list[Literal["gabor", "gradient", "mrf", "histogram"]], Field(min_length=1)]
    signed: bool
    search: Search
    preset: Preset


@dataclass(frozen=True)
class PhantomSettings:
    studies: PositiveInt
    height: Annotated[int, Field(ge=100, le=4000)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class RunSettings:
    recipe: str
    ablation: str | None
    localizer: LocalizerKind
    fold: int
    seed: NonNegativeInt
    data: Path | None
    out: Path
    sweep_folder: str
    overwrite: bool
    init: Path | None
    sensitivity: Share | None
    hit_iou: Share
    phantom: PhantomSettings
    trainer: Hardware
    wandb: Tracking
    stage1: Stage1Settings | None
    stage2: Stage2Settings | None
    texture: TextureSettings | None = None

    @property
    def fold_folder(self) -> Path:
        return self.out / self.sweep_folder / f"fold{self.fold}"


def parse_settings(config: dict[str, Any]) -> RunSettings:
    if config.get("texture") and config["stage2"]:
        raise InputError("preset= and the texture settings go with recipe=texture.")
    return validated(RunSettings, config)


def validated(kind: type[Settings], config: dict[str, Any]) -> Settings:
    try:
        return TypeAdapter(kind).validate_python(config)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise InputError("\n  ".join(["These settings are not valid:", *faults])) from None
