"""A run's settings, checked before any work starts. `conf/` holds and explains the values."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    with_config,
)

from callbacks.tracking import Tracking
from datamodules.errors import InputError
from datamodules.geometry.crops import MIN_SIZE, SIZE_STEP
from datamodules.images.image import View
from datamodules.loaders.augmentation import Augmentation, CropAugmentation
from experiments.training.setting_checks import validated
from experiments.training.trainer import Hardware
from lightning_modules.rotated.anchors import AnchorSettings
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage1.spec import LocalizerKind
from lightning_modules.stage2.spec import MAX_NETWORKS, Architecture, Selection
from lightning_modules.texture.patches import Preset
from lightning_modules.texture.search import Search
from lightning_modules.training.schedule import Schedule

Share = Annotated[float, Field(gt=0, le=1)]
Side = Annotated[int, Field(ge=MIN_SIZE)]


@dataclass(frozen=True)
class ScheduleSettings(Schedule):
    """Without `steps`, its length follows the number of training samples."""

    steps: int | None  # type: ignore[assignment]
    epochs: NonNegativeFloat = 0
    min_steps: PositiveInt = 1

    def __post_init__(self) -> None:
        self.fitted(samples=1)  # which checks the values

    def fitted(self, samples: int) -> Schedule:
        values = asdict(self)
        epochs, min_steps = values.pop("epochs"), values.pop("min_steps")
        if self.steps is None:
            values["steps"] = max(round(epochs * samples / max(self.batch_size, 1)), min_steps)
        return Schedule(**values)


@dataclass(frozen=True)
class Stage1Settings:
    d2_config: str
    backbone: str
    weights: str
    one_stage_channels: Annotated[int, Field(gt=0, multiple_of=32)]  # FCOS has 32 norm groups
    wrist_pixels: Side
    long_side: Side
    short_side: Side
    bone_pixels: PositiveInt | None
    window: Side | None
    clahe_clip: PositiveFloat | None
    min_score: Share
    confident_score: Share
    seed: NonNegativeInt
    schedule: ScheduleSettings
    augmentation: Augmentation


@dataclass(frozen=True)
class CropSettings:
    size: Annotated[Side, Field(multiple_of=SIZE_STEP)]
    follow_bones: bool
    upright: bool
    margin: NonNegativeFloat
    clahe_clip: PositiveFloat | None
    local_contrast: bool


@dataclass(frozen=True)
class LossSettings:
    name: str
    focal_gamma: NonNegativeFloat
    smooth_l1_beta: NonNegativeFloat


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
    loss: LossSettings
    selector: Selection
    balanced: bool
    networks: Annotated[int, Field(ge=1, le=MAX_NETWORKS)]
    inner_folds: Literal[0] | Annotated[int, Field(ge=2, le=20)]
    mirror: bool
    builtin: bool
    schedule: ScheduleSettings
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
    views: Literal[2, 4]
    hard: bool


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class RunSettings:
    recipe: str
    ablation: str | None
    finder: Literal["builtin", "none"]
    localizer: LocalizerKind
    fold: int
    seed: NonNegativeInt
    data: Path | None
    out: Path
    sweep_folder: str
    overwrite: bool
    test: bool
    init: str | None
    sensitivity: Share | None
    hit_iou: Share
    phantom: PhantomSettings
    trainer: Hardware
    wandb: Tracking
    stage1: Stage1Settings | None
    stage2: Stage2Settings | None
    texture: TextureSettings | None = None

    def __post_init__(self) -> None:
        if self.finder == "none" and self.localizer == LocalizerKind.WRIST:
            raise ValueError("localizer=wrist needs finder=builtin")
        if self.stage2 is None and self.texture is None:
            raise ValueError("stage2=null leaves nothing to train. Choose a recipe=")

    @property
    def views(self) -> list[View]:
        method = self.stage2 or self.texture
        return sorted(set(method.views)) if method else []

    @property
    def fold_folder(self) -> Path:
        return self.out / self.sweep_folder / f"fold{self.fold}"


def parse_settings(config: dict[str, Any]) -> RunSettings:
    if config.get("texture") and config["stage2"]:
        raise InputError("preset= and the texture settings go with recipe=texture.")
    return validated(RunSettings, config)
