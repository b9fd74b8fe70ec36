"""From grey images to feature maps at the strides 8, 16 and 32."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from lightning_modules.parts import Part, find_part
from lightning_modules.stage2.spec import STRIDES


class Backbone(Part, nn.Module):
    """Grey images (N, 1, H, W) in [0, 1] to a map for each of the first `levels` strides."""

    channels: list[int]  # of each map

    def __init__(self, levels: int) -> None:
        super().__init__()


def create_stages(name: str, levels: int = len(STRIDES), **timm_options: Any) -> Any:
    # timm would also take a hub address or a folder here, which a stored model must not name.
    if not timm.is_model(name):
        raise ValueError(f"timm has no model named {name!r}")
    unfit = ValueError(
        f"{name} does not end in feature maps of the strides {STRIDES}. Choose a convolutional "
        "network, such as resnet18.tv_in1k"
    )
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


def build_backbone(name: str, levels: int) -> Backbone:
    return TimmBackbone(name, levels) if timm.is_model(name) else find_part(name, Backbone)(levels)
