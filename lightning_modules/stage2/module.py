"""Stage 2: say whether and where the bone is broken, from paired crops.

A batch is a dict of tensors, for B studies with views in the order AP, LA:

    crops      uint8 (B, 2, S, S)
    present    bool (B, 2), at least one view of each study
    fractured  int64 (B,)
    boxes      float32 (B, 2, M, 5) in crop pixels, padded with zeros to M >= 1
    boxed      bool (B, 2): the view's boxes are known, so it trains the anchors

Prediction needs the first two only.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_modules.networks.two_view import Architecture, Outputs, TwoViewNetwork
from lightning_modules.rotated.anchors import Anchors
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.rotated.selection import BoxSelector
from lightning_modules.stage2.losses import AnchorLoss
from lightning_modules.training.schedule import Schedule, ScheduledModule

Batch = dict[str, Tensor]
RESCORING_FROM = 0.5


@dataclass(frozen=True)
class DetectorSpec:
    """All that it takes to rebuild stage 2, its weights aside."""

    crop_size: int
    architecture: Architecture
    anchors: Anchors
    matcher: Matcher
    loss: AnchorLoss
    selector: BoxSelector
    schedule: Schedule
    boxes: bool  # False trains on study labels alone, and predicts no box
    rescoring: bool


class Detections(NamedTuple):
    """P counts the views that are present, in the order of the batch."""

    probability: Tensor  # (B,)
    boxes: Tensor  # (P, K, 5) in crop pixels, best first
    scores: Tensor  # (P, K), up to 2 after rescoring
    kept: Tensor  # (P, K): False for padding
    heat_maps: Tensor  # (P, S/8, S/8)


class FractureDetector(ScheduledModule):
    anchors: Tensor

    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__(spec.schedule)
        self.spec = spec
        self.network = TwoViewNetwork(spec.architecture, spec.anchors.per_cell)
        self.to(memory_format=torch.channels_last)  # faster convolutions
        anchors = spec.anchors.grid(spec.crop_size, spec.architecture.strides)
        self.register_buffer("anchors", anchors, persistent=False)

    def pretrained_part(self) -> nn.Module:
        return self.network.backbone.stages

    def forward(self, batch: Batch) -> Outputs:
        return self.network(batch["crops"], batch["present"])

    def training_step(self, batch: Batch) -> Tensor:
        return self.total_loss(self.losses(batch), "train", len(batch["crops"]))

    def validation_step(self, batch: Batch) -> Tensor:
        return self.total_loss(self.losses(batch), "validation", len(batch["crops"]))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self(batch)
        with torch.autocast(self.device.type, enabled=False):
            losses = {"study": F.cross_entropy(outputs.study_logits, batch["fractured"])}
            if self.spec.boxes:
                boxed = batch["boxed"] & batch["present"]
                rows = boxed[batch["present"]]
                matches = self.spec.matcher(self.anchors, batch["boxes"][boxed])
                logits, offsets = outputs.anchor_logits[rows], outputs.offsets[rows]
                views = boxed.nonzero()[:, 1]
                losses |= self.spec.loss(logits, offsets, self.anchors, matches, views)
        return losses

    @torch.inference_mode()
    def predict_step(self, batch: Batch) -> Detections:
        return self.detections(self(batch), batch["present"])

    def detections(self, outputs: Outputs, present: Tensor) -> Detections:
        probability = outputs.study_logits.double().softmax(dim=1)[:, 1]
        boxes, scores, kept = self.spec.selector(
            outputs.anchor_logits, outputs.offsets, self.anchors
        )
        if self.spec.rescoring:
            scores = rescore(scores, probability[present.nonzero()[:, 0]])
        heat_maps = outputs.cell_logits.sigmoid()
        return Detections(probability, boxes, scores, kept & self.spec.boxes, heat_maps)

    def anchor_coverage(self, boxes: Tensor) -> float:
        """The share of boxes (N, 5), in crop pixels, that an anchor matches unforced."""
        parts = [self.spec.matcher(self.anchors, part[:, None]).covered for part in boxes.split(32)]
        return torch.cat(parts).float().mean().item()


def rescore(scores: Tensor, study_probability: Tensor) -> Tensor:
    """Add each picture's study probability (P,) to its box scores (P, K), where it is high."""
    return scores + (study_probability * (study_probability >= RESCORING_FROM))[:, None]
