"""What stage 2 makes of each crop alone. All views share every weight."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lightning_modules.networks.backbone import Backbone
from lightning_modules.networks.heads import AnchorHeads


class Encoded(NamedTuple):
    """P crops, L levels, C channels and N anchors; all in float32."""

    pooled: Tensor  # (P, L, C): each level's mean features
    anchor_logits: Tensor  # (P, N)
    offsets: Tensor  # (P, N, 5)
    cell_logits: Tensor  # (P, H, W): the best anchor of each cell on the finest level


class CropEncoder(nn.Module):
    def __init__(
        self, backbone: Backbone, context: nn.Module, pyramid: nn.Module, heads: AnchorHeads
    ) -> None:
        super().__init__()
        self.backbone, self.context, self.pyramid, self.heads = backbone, context, pyramid, heads

    def forward(self, crops: Tensor) -> Encoded:
        """Crops are uint8 (P, S, S)."""
        levels = self.pyramid(self.context(self.backbone(crops[:, None].float() / 255)))
        anchor_logits, offsets = self.heads(levels)
        pooled = torch.stack([level.mean(dim=(2, 3)) for level in levels], dim=1).float()
        finest = (*map(int, levels[0].shape[2:]), self.heads.anchors_per_cell)
        cell_logits = anchor_logits[:, : math.prod(finest)].reshape(-1, *finest).amax(dim=-1)
        return Encoded(pooled, anchor_logits, offsets, cell_logits)
