"""From grey images to feature maps at the strides 8, 16 and 32."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from lightning_modules.parts import Part, find_part
from lightning_modules.stage2.spec import STRIDES

_TRIAL_SIZE = 96
_REMEDY = "Choose a convolutional network, such as resnet18.tv_in1k"


class Backbone(Part, nn.Module):
    """Grey images (N, 1, H, W) in [0, 1] to a map for each of the first `levels` strides."""

    channels: list[int]  # of each map

    def __init__(self, levels: int) -> None:
        super().__init__()


def create_stages(name: str, levels: int = len(STRIDES), **timm_options: Any) -> Any:
    # timm would also take a hub address or a folder here, which a stored model must not name.
    if not timm.is_model(name):
        raise ValueError(f"timm has no model named {name!r}")
    unfit = ValueError(f"{name} does not end in feature maps of the strides {STRIDES}. {_REMEDY}")
    try:
        stages: Any = timm.create_model(
            name, features_only=True, out_indices=(-3, -2, -1)[:levels], **timm_options
        )
    except (AssertionError, IndexError, NotImplementedError):
        raise unfit from None
    if tuple(stages.feature_info.reduction()) != STRIDES[:levels]:
        raise unfit
    return stages


class TimmBackbone(Backbone):
    """A timm classifier's last stages. It starts at random."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, levels: int = len(STRIDES)) -> None:
        super().__init__(levels)
        self.stages = create_stages(name, levels)
        self.channels = self.stages.feature_info.channels()
        statistics = self.stages.pretrained_cfg
        self.register_buffer("mean", torch.tensor(statistics["mean"])[:, None, None])
        self.register_buffer("deviation", torch.tensor(statistics["std"])[:, None, None])

    def forward(self, grey: Tensor) -> list[Tensor]:
        colour = (grey - self.mean) / self.deviation
        return self.stages(colour.contiguous(memory_format=torch.channels_last))


def check_backbone(backbone: Backbone, levels: int) -> None:
    """By a trial, since some of timm's networks take one size only, or put the channels last."""
    try:
        with torch.inference_mode():
            maps = backbone.eval()(torch.zeros(1, 1, _TRIAL_SIZE, _TRIAL_SIZE))
    except (AssertionError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"it fails on a {_TRIAL_SIZE} px image ({cause}). {_REMEDY}") from None
    wanted = [
        (channels, _TRIAL_SIZE // stride, _TRIAL_SIZE // stride)
        for channels, stride in zip(backbone.channels, STRIDES, strict=False)
    ]
    found = [tuple(features.shape[1:]) for features in maps]
    if found != wanted or len(found) != levels:
        raise ValueError(
            f"its maps of a {_TRIAL_SIZE} px image are {found}. They must be {levels}, with the "
            f"channels first, at the strides {STRIDES[:levels]}. {_REMEDY}"
        )


def build_backbone(name: str, levels: int) -> Backbone:
    return TimmBackbone(name, levels) if timm.is_model(name) else find_part(name, Backbone)(levels)
