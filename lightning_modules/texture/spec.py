"""All that it takes to rebuild the texture method, its arrays aside. It is quick to import."""

from dataclasses import dataclass

from datamodules.geometry.crops import CropFormat
from datamodules.images.image import View
from lightning_modules.evaluation.calibration import Calibration
from lightning_modules.texture.patches import Preset

ORIGINAL_PIXELS = CropFormat(size=2048, margin=0, clahe_clip=None)  # larger bones are shrunk


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, float | int]
    calibration: Calibration  # Platt's line on the decision value


@dataclass(frozen=True)
class MemberSpec:
    view: View
    side: str
    kind: str
    classifiers: dict[str, Tuning]

    @property
    def key(self) -> str:
        return f"{self.view}.{self.side}.{self.kind}"


@dataclass(frozen=True)
class TextureSpec:
    preset: Preset
    signed: bool
    members: list[MemberSpec]
    prior: float  # the share of fractures in training
    classifier: str  # with the rule, it gives the study's probability
    rule: str
    edge_pose: bool = False  # only in models from before the finder
