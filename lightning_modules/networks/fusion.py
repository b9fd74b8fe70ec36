"""From both views to the study's two class logits.

Heads take each level's pooled features (B, 2, C), zero where a view is absent, and the mask of
present views (B, 2).
"""

import torch
from torch import Tensor, nn


class FusionHead(nn.Module):
    """On each level, both views together decide how much each channel counts."""

    def __init__(self, *, channels: int, levels: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(_halving(2 * channels, channels) for _ in range(levels))
        self.classifier = _halving(2 * channels, 2)

    def forward(self, pooled: list[Tensor], present: Tensor) -> Tensor:
        gated = [
            views * gate(views.flatten(1)).sigmoid()[:, None]
            for gate, views in zip(self.gates, pooled, strict=True)
        ]
        return self.classifier(torch.stack(gated).sum(dim=0).flatten(1))


class SeparateViewsHead(nn.Module):
    """No fusion: it classifies each view alone, and averages the logits."""

    def __init__(self, *, channels: int) -> None:
        super().__init__()
        self.classifier = _halving(channels, 2)

    def forward(self, pooled: list[Tensor], present: Tensor) -> Tensor:
        return mean_over_views(self.classifier(torch.stack(pooled).sum(dim=0)), present)


def mean_over_views(values: Tensor, present: Tensor) -> Tensor:
    """(B, 2, K) to (B, K), over the views that are present."""
    return (values * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)


def _halving(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, inputs // 2), nn.ReLU(), nn.Linear(inputs // 2, outputs))
