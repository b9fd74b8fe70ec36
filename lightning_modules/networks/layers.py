"""Small pieces that several parts share."""

from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation


def conv_block(in_channels: int, channels: int, kernel: int, dilation: int = 1) -> nn.Module:
    """Convolution, batch norm and ReLU, keeping the size."""
    return Conv2dNormActivation(in_channels, channels, kernel, dilation=dilation)


class PerLevel(nn.ModuleList):
    """Applies its n-th module to the n-th level."""

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [module(level) for module, level in zip(self, levels, strict=True)]
