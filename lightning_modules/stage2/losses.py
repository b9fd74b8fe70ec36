"""Stage 2's losses."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_modules.rotated.coder import encode
from lightning_modules.rotated.matcher import Matches


@dataclass(frozen=True)
class AnchorLoss:
    """Each view's sum over the batch is divided by that view's positive anchors, at least 1."""

    focal_gamma: float  # 0 is plain binary cross-entropy
    smooth_l1_beta: float

    def __call__(
        self, logits: Tensor, offsets: Tensor, anchors: Tensor, matches: Matches, views: Tensor
    ) -> dict[str, Tensor]:
        """Logits (P, N), offsets (P, N, 5), and each picture's view (P,) as 0 or 1."""
        positives = matches.positive.sum(dim=1).float()
        weights = 1 / positives.new_zeros(2).index_add(0, views, positives).clamp(min=1)[views]

        target = matches.positive.float()
        errors = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        if self.focal_gamma:
            errors = errors * (logits.sigmoid() - target).abs() ** self.focal_gamma
        errors = (errors * (matches.positive | matches.negative)).sum(dim=1)

        picture, anchor = torch.where(matches.positive)
        wanted = encode(matches.boxes[picture, anchor], anchors[anchor])
        misses = F.smooth_l1_loss(
            offsets[picture, anchor], wanted, reduction="none", beta=self.smooth_l1_beta
        ).sum(dim=1)
        return {"anchor": (errors * weights).sum(), "box": (misses * weights[picture]).sum()}
