"""The context extractor: four branches of growing reach."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from lightning_modules.networks.layers import conv_block

KERNELS = (1, 3, 5, 7)
DILATIONS = (1, 2, 4, 8)


class ContextExtractor(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        quarter = channels // 4
        self.branches = nn.ModuleList(
            nn.Sequential(
                conv_block(channels, quarter, 1),
                conv_block(quarter, quarter, kernel),
                conv_block(quarter, quarter, 3, dilation),
            )
            for kernel, dilation in zip(KERNELS, DILATIONS, strict=True)
        )
        self.mix = nn.Conv2d(4 * quarter, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        running_sums = accumulate(branch(features) for branch in self.branches)
        return self.mix(torch.cat(list(running_sums), dim=1))
