"""Stage 2's network. Both views share every weight."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lightning_modules.networks.backbone import STRIDES, Backbone
from lightning_modules.networks.context import ContextExtractor
from lightning_modules.networks.fusion import FusionHead, SeparateViewsHead, mean_over_views
from lightning_modules.networks.heads import AnchorHeads
from lightning_modules.networks.layers import PerLevel
from lightning_modules.networks.pyramid import Pyramid

_NEUTRAL_PEAK = -2  # anchor logits start far below 0, so healthy and fractured maps part lower down


@dataclass(frozen=True)
class Architecture:
    backbone: str
    channels: int
    context: bool
    pyramid: bool
    shared_heads: bool
    fusion: bool
    peak_cells: int  # above 0, the study's logit also reads that many top cells of the box map
    levels: int = len(STRIDES)  # fewer leaves out the backbone's coarsest stages

    def __post_init__(self) -> None:
        if not 1 <= self.levels <= len(STRIDES):
            raise ValueError(f"levels must be from 1 to {len(STRIDES)}")

    @property
    def strides(self) -> tuple[int, ...]:
        return STRIDES[: self.levels]


class Outputs(NamedTuple):
    """All in float32. P counts the views that are present, in the order of the batch."""

    study_logits: Tensor  # (B, 2)
    anchor_logits: Tensor  # (P, N)
    offsets: Tensor  # (P, N, 5)
    cell_logits: Tensor  # (P, H, W): the best anchor of each cell on the finest level


class TwoViewNetwork(nn.Module):
    def __init__(self, architecture: Architecture, anchors_per_cell: int) -> None:
        super().__init__()
        channels, levels = architecture.channels, architecture.levels
        self.anchors_per_cell, self.peak_cells = anchors_per_cell, architecture.peak_cells
        self.backbone = Backbone(architecture.backbone, levels)
        widths = self.backbone.channels
        self.context = (
            PerLevel(map(ContextExtractor, widths)) if architecture.context else nn.Identity()
        )
        self.pyramid = (
            Pyramid(widths, channels)
            if architecture.pyramid
            else PerLevel(nn.Conv2d(width, channels, 1) for width in widths)
        )
        self.heads = AnchorHeads(
            channels=channels,
            anchors_per_cell=anchors_per_cell,
            levels=levels,
            shared=architecture.shared_heads,
        )
        self.study_head = (
            FusionHead(channels=channels, levels=levels)
            if architecture.fusion
            else SeparateViewsHead(channels=channels)
        )

    def forward(self, crops: Tensor, present: Tensor) -> Outputs:
        """Crops are uint8 (B, 2, S, S). An absent view is skipped, so batch norm never sees it."""
        levels = self.pyramid(self.context(self.backbone(crops[present][:, None] / 255)))
        anchor_logits, offsets = self.heads(levels)
        pooled = [_by_study(level.mean(dim=(2, 3)), present) for level in levels]
        study_logits = self.study_head(pooled, present).float()

        finest = (*levels[0].shape[2:], self.anchors_per_cell)
        cell_logits = anchor_logits[:, : math.prod(finest)].unflatten(1, finest).amax(dim=-1)
        if self.peak_cells:
            cells = cell_logits.flatten(1)
            peaks = cells.topk(min(self.peak_cells, cells.shape[1])).values.mean(1, keepdim=True)
            evidence = mean_over_views(_by_study(peaks, present), present) - _NEUTRAL_PEAK
            study_logits = study_logits + torch.cat([-evidence, evidence], dim=1)
        return Outputs(study_logits, anchor_logits, offsets, cell_logits)


def _by_study(values: Tensor, present: Tensor) -> Tensor:
    """(P, K) to (B, 2, K), with zeros for absent views."""
    return values.new_zeros(*present.shape, values.shape[1]).index_put((present,), values)
