"""What a bundle's model.json holds."""

from dataclasses import dataclass, field
from typing import Literal

from lightning_modules.evaluation.calibration import Calibration
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.card import Card
from lightning_modules.stage1.spec import LocalizerKind, LocalizerSpec
from lightning_modules.stage2.blend import PARTNER, BlendSpec
from lightning_modules.stage2.spec import NetworkSpec
from lightning_modules.texture.spec import TextureSpec

FORMAT_VERSION = 4
DESCRIPTION, SEEN, FINDER = "model.json", "seen.safetensors", "finder.onnx"
FEATURES = "stage1-features"  # the graph that the out-of-distribution check reads


@dataclass(frozen=True)
class MemberDescription:
    stage1: LocalizerSpec | LocalizerKind
    stage2: NetworkSpec | BlendSpec | TextureSpec
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Description:
    card: Card
    thresholds: Thresholds
    members: list[MemberDescription]
    finder: Literal["none", "file", "builtin"]  # only the built-in model needs no copy
    sha256: dict[str, str] = field(default_factory=dict)  # of each file beside it


def weights_file(part: str, member: int) -> str:
    """An ensemble's members share their partner."""
    return f"{part}-{member}.safetensors" if member and part != PARTNER else f"{part}.safetensors"


def graph_file(part: str, member: int) -> str:
    """Only an exported bundle has graphs."""
    return weights_file(part, member).replace(".safetensors", ".onnx")
