"""Feature maps of one width."""

from collections.abc import Sequence

from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork


class Pyramid(nn.Module):
    """torchvision's FPN, on lists."""

    def __init__(self, in_channels: Sequence[int], channels: int) -> None:
        super().__init__()
        self.fpn = FeaturePyramidNetwork(list(in_channels), channels)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return list(self.fpn({str(index): level for index, level in enumerate(levels)}).values())
