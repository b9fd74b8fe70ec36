"""A timm classifier's last three stages."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

STRIDES = (8, 16, 32)


def create_stages(name: str, levels: int = len(STRIDES), **timm_options: Any) -> Any:
    # timm would also take a hub address or a folder here, which a stored model must not name.
    if not timm.is_model(name):
        raise ValueError(f"timm has no model named {name!r}")
    stages: Any = timm.create_model(
        name, features_only=True, out_indices=(-3, -2, -1)[:levels], **timm_options
    )
    if tuple(stages.feature_info.reduction()) != STRIDES[:levels]:
        raise ValueError(f"the last stages of {name} must have the strides {STRIDES}")
    return stages


class Backbone(nn.Module):
    """Grey pictures (N, 1, H, W) in [0, 1] to a feature map per level. It starts at random."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, levels: int = len(STRIDES)) -> None:
        super().__init__()
        self.stages = create_stages(name, levels)
        self.channels: list[int] = self.stages.feature_info.channels()
        statistics = self.stages.pretrained_cfg
        self.register_buffer("mean", torch.tensor(statistics["mean"])[:, None, None])
        self.register_buffer("deviation", torch.tensor(statistics["std"])[:, None, None])

    def forward(self, grey: Tensor) -> list[Tensor]:
        colour = (grey - self.mean) / self.deviation
        return self.stages(colour.contiguous(memory_format=torch.channels_last))
