"""From a head's outputs to a few boxes per image."""

from dataclasses import dataclass

from torch import Tensor

from lightning_modules.rotated.coder import decode
from lightning_modules.rotated.ops import batched_nms_rotated


@dataclass(frozen=True)
class BoxSelector:
    candidates: int  # the best anchors of an image that are decoded
    nms_iou: float | None  # None switches suppression off
    max_boxes: int

    def __post_init__(self) -> None:
        if min(self.candidates, self.max_boxes) < 1:
            raise ValueError("candidates and max_boxes must be 1 or more")

    def __call__(
        self, logits: Tensor, offsets: Tensor, anchors: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Logits (P, N) and offsets (P, N, 5) to boxes (P, K, 5), scores and a mask (P, K)."""
        logits, best = logits.float().topk(min(self.candidates, len(anchors)), dim=1)
        boxes = decode(offsets.take_along_dim(best[..., None], dim=1), anchors[best])
        threshold = 1 if self.nms_iou is None else self.nms_iou
        kept = batched_nms_rotated(boxes, logits, threshold, self.max_boxes)
        index = kept.clamp(min=0)
        boxes = boxes.take_along_dim(index[..., None], dim=1)
        return boxes, logits.gather(1, index).sigmoid(), kept >= 0
