"""The class head and the box head."""

import math
from collections import OrderedDict
from typing import Any, cast

import torch
from torch import Tensor, nn

from lightning_modules.networks.layers import PerLevel, conv_block

PRIOR_LOGIT = math.log(0.01 / 0.99)  # few anchors are positive: start there, as RetinaNet does


class AnchorHeads(nn.Module):
    """Gives each anchor a logit (P, N) and offsets (P, N, 5), in the order of `Anchors.grid`."""

    def __init__(self, *, channels: int, anchors_per_cell: int, levels: int, shared: bool) -> None:
        super().__init__()

        def heads(outputs: int, bias: float) -> PerLevel:
            # Shared heads keep a batch norm per level, since the levels' statistics differ.
            own = [_head(channels, outputs, bias) for _ in range(levels)]
            if shared:
                for head in own[1:]:
                    head.block[0], head.last = own[0].block[0], own[0].last
            return PerLevel(own)

        self.anchors_per_cell = anchors_per_cell
        self.class_heads = heads(anchors_per_cell, PRIOR_LOGIT)
        self.box_heads = heads(5 * anchors_per_cell, 0)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits = _flatten(self.class_heads(levels))
        offsets = _flatten(self.box_heads(levels)).unflatten(1, (-1, 5))
        return logits, torch.cat([offsets[..., :4], offsets[..., 4:].tanh()], dim=-1)


def _head(channels: int, outputs: int, bias: float) -> Any:
    last = nn.Conv2d(channels, outputs, 3, padding=1)
    nn.init.normal_(last.weight, std=0.01)
    nn.init.constant_(cast(Tensor, last.bias), bias)
    return nn.Sequential(OrderedDict(block=conv_block(channels, channels, 3), last=last))


def _flatten(maps: list[Tensor]) -> Tensor:
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in maps], dim=1).float()
