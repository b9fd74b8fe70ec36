r"""A study head, a loss and a backbone of your own. Each can be used without the others.

Copy this file into your working folder, and name its classes:

    python -m experiments.run stage2.architecture.head=own_parts.StrongestCropHead \
        stage2.loss.name=own_parts.SmoothedLoss stage2.architecture.backbone=own_parts.PlainBackbone

The model stores these names and no code. To apply it, pass parts=own_parts to the command, or
import this module before you call load_bundle. An edit of this file makes another run.
"""

import torch
from torch import Tensor, nn

from lightning_modules.networks.backbone import Backbone
from lightning_modules.networks.encoder import Encoded
from lightning_modules.networks.fusion import StudyHead
from lightning_modules.stage2.losses import Loss


class StrongestCropHead(StudyHead):
    """A study is as suspicious as its most suspicious crop."""

    def __init__(self, *, channels: int, levels: int, peak_cells: int) -> None:
        super().__init__(channels=channels, levels=levels, peak_cells=peak_cells)
        self.linear = nn.Linear(channels * levels, 1)

    def forward(self, crops: Encoded, members: Tensor) -> Tensor:
        """`members` (studies, views, crops) says whose each crop is. Returns a logit a study."""
        logits = self.linear(crops.pooled.flatten(1))[:, 0] + self.peaks(crops)
        return torch.where(members.any(dim=1), logits, -1e4).amax(dim=1)


class SmoothedLoss(Loss):
    """One diagnosis in twenty is taken to be wrong. The box terms stay as they are."""

    def study(self, logits: Tensor, fractured: Tensor) -> Tensor:
        return super().study(logits, 0.05 + 0.9 * fractured)


class PlainBackbone(Backbone):
    """From grey images to a map at each of the strides 8, 16 and 32, as far as `levels` goes."""

    def __init__(self, levels: int) -> None:
        super().__init__(levels)
        self.channels = [32, 64, 128][:levels]
        self.stem = nn.Sequential(_halving(1, 8), _halving(8, 16))
        self.stages = nn.ModuleList(_halving(width // 2, width) for width in self.channels)

    def forward(self, grey: Tensor) -> list[Tensor]:
        maps = [self.stem(grey)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


def _halving(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
