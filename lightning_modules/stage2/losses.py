"""Stage 2's losses."""

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.images.image import View
from datamodules.loaders.batches import Batch
from lightning_modules.networks.encoder import Encoded
from lightning_modules.parts import Part
from lightning_modules.rotated.coder import encode
from lightning_modules.rotated.matcher import Matches


class Loss(Part, name="standard"):
    """A subclass replaces either term. Nothing here makes the host wait for a GPU."""

    def __init__(self, focal_gamma: float, smooth_l1_beta: float) -> None:
        self.focal_gamma = focal_gamma  # 0 is plain binary cross-entropy
        self.smooth_l1_beta = smooth_l1_beta

    def study(self, logits: Tensor, fractured: Tensor) -> Tensor:
        """Both are (B,), in float32."""
        return F.binary_cross_entropy_with_logits(logits, fractured)

    def boxes(
        self, crops: Encoded, anchors: Tensor, matches: Matches, batch: Batch
    ) -> dict[str, Tensor]:
        """Each view's sum over the batch is divided by that view's positive anchors, at least 1."""
        target, view = matches.positive.float(), batch["view"]
        positives = target.new_zeros(len(View)).index_add(0, view, target.sum(dim=1))
        weights = batch["boxed"] / positives.clamp(min=1)[view]

        errors = F.binary_cross_entropy_with_logits(crops.anchor_logits, target, reduction="none")
        if self.focal_gamma:
            errors = errors * (crops.anchor_logits.sigmoid() - target).abs() ** self.focal_gamma
        errors = (errors * (matches.positive | matches.negative)).sum(dim=1)

        # Elsewhere an anchor stands in for the padding, whose empty sides have no logarithm.
        wanted = encode(torch.where(matches.positive[..., None], matches.boxes, anchors), anchors)
        misses = F.smooth_l1_loss(crops.offsets, wanted, reduction="none", beta=self.smooth_l1_beta)
        misses = (misses.sum(dim=2) * target).sum(dim=1)
        return {"anchor": (errors * weights).sum(), "box": (misses * weights).sum()}
