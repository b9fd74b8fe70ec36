"""Study heads: from any number of crops, in any order, to a logit for each study."""

import torch
from torch import Tensor, nn

from datamodules.images.image import View
from lightning_modules.networks.encoder import Encoded
from lightning_modules.parts import Part

_NEUTRAL_PEAK = -2  # anchor logits start far below 0, so healthy and fractured maps part lower down
_ABSENT = -1e4  # finite, so that no gradient is NaN


class StudyHead(Part, nn.Module):
    """`forward(crops, members)` gives the logits (B,).

    `members` (B, V, P) is true where crop p belongs to study b and has view v, in `View`'s order.
    """

    def __init__(self, *, channels: int, levels: int, peak_cells: int) -> None:
        super().__init__()
        self.peak_cells = peak_cells

    def peaks(self, crops: Encoded) -> Tensor:
        """(P,): the box map's evidence for a fracture, as a logit. It is 0 without peak cells."""
        cells = crops.cell_logits.flatten(1)
        if not self.peak_cells:
            return torch.zeros_like(cells[:, 0])
        top = cells.topk(min(self.peak_cells, int(cells.shape[1]))).values
        return 2 * (top.mean(dim=1) - _NEUTRAL_PEAK)


class AnyViewHead(StudyHead, name="any_view"):
    """The views' odds add up, so one that shows nothing cannot dilute one that shows a fracture.

    Each crop's evidence is read in the light of its whole study's features. Of a view's repeats
    the strongest counts, so that more exposures do not make a fracture likelier.
    """

    def __init__(self, *, channels: int, levels: int, peak_cells: int) -> None:
        super().__init__(channels=channels, levels=levels, peak_cells=peak_cells)
        self.reader = _halving(2 * channels, 1)
        nn.init.zeros_(self.reader.get_parameter("2.weight"))

    def forward(self, crops: Encoded, members: Tensor) -> Tensor:
        features, in_study = crops.pooled.sum(dim=1), members.any(dim=1)
        of_study = torch.where(in_study[..., None], features, _ABSENT).amax(dim=1)
        context = in_study.T.float() @ of_study
        evidence = self.peaks(crops) + self.reader(torch.cat([features, context], dim=1))[:, 0]
        return torch.where(members, evidence, _ABSENT).amax(dim=2).logsumexp(dim=1)


class PaperHead(StudyHead, name="paper"):
    """On each level, the frontal and the lateral view together decide how much a channel counts.

    The images of each are averaged first. Oblique and scaphoid views count as frontal.
    """

    def __init__(self, *, channels: int, levels: int, peak_cells: int) -> None:
        super().__init__(channels=channels, levels=levels, peak_cells=peak_cells)
        self.gates = nn.ModuleList(_halving(2 * channels, channels) for _ in range(levels))
        self.classifier = _halving(2 * channels, 2)

    def forward(self, crops: Encoded, members: Tensor) -> Tensor:
        lateral = members[:, list(View).index(View.LA)]
        pair = torch.stack([members.any(dim=1) & ~lateral, lateral], dim=1)
        levels = [_mean(crops.pooled[:, level], pair) for level in range(len(self.gates))]
        gated = [
            views * gate(views.flatten(1)).sigmoid()[:, None]
            for gate, views in zip(self.gates, levels, strict=True)
        ]
        classes = self.classifier(torch.stack(gated).sum(dim=0).flatten(1))
        return classes[:, 1] - classes[:, 0] + _mean(self.peaks(crops), members.any(dim=1))


class SeparateViewsHead(StudyHead):
    """No fusion: it classifies each crop alone, and averages the logits."""

    def __init__(self, *, channels: int, levels: int, peak_cells: int) -> None:
        super().__init__(channels=channels, levels=levels, peak_cells=peak_cells)
        self.classifier = _halving(channels, 2)

    def forward(self, crops: Encoded, members: Tensor) -> Tensor:
        classes = self.classifier(crops.pooled.sum(dim=1))
        return _mean(classes[:, 1] - classes[:, 0] + self.peaks(crops), members.any(dim=1))


def _mean(values: Tensor, groups: Tensor) -> Tensor:
    """Of the values (P, ...) in each of the groups (..., P). An empty group gives zeros."""
    weights = groups.float()
    return (weights / weights.sum(dim=-1, keepdim=True).clamp(min=1)) @ values


def _halving(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, inputs // 2), nn.ReLU(), nn.Linear(inputs // 2, outputs))
