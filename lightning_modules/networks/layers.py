"""Small pieces that several parts share."""

from torch import Tensor, nn
from torch.nn import functional as F


class SameSizeConv(nn.Conv2d):
    """A padded convolution that leaves out the taps which could only meet padding.

    The result is the same. But on a CPU, torch's bfloat16 gives garbage for the weights' gradient
    where the padding is wider than the map, as for a 7×7 on a small crop's last level.
    """

    def __init__(self, in_channels: int, channels: int, kernel: int, dilation: int) -> None:
        super().__init__(in_channels, channels, kernel, dilation=dilation, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        centre, dilation = self.kernel_size[0] // 2, self.dilation[0]
        reach = min(centre, (max(map(int, features.shape[2:])) - 1) // dilation)
        taps = slice(centre - reach, centre + reach + 1)
        weight = self.weight[..., taps, taps]
        return F.conv2d(features, weight, padding=reach * dilation, dilation=dilation)


def conv_block(in_channels: int, channels: int, kernel: int, dilation: int = 1) -> nn.Module:
    """Convolution, batch norm and ReLU, keeping the size."""
    convolution = SameSizeConv(in_channels, channels, kernel, dilation)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class PerLevel(nn.ModuleList):
    """Applies its n-th module to the n-th level."""

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [module(level) for module, level in zip(self, levels, strict=True)]
