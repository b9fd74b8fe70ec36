"""Stage 2 in training: whether and where the bone is broken."""

import torch
from torch import Tensor, nn

from datamodules.loaders.batches import Batch
from lightning_modules.networks.backbone import TimmBackbone
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage2.losses import Loss
from lightning_modules.stage2.network import FractureNetwork
from lightning_modules.training.schedule import Schedule, ScheduledModule


class FractureModule(ScheduledModule):
    """Without a matcher, it learns from study labels alone."""

    def __init__(
        self, network: FractureNetwork, loss: Loss, matcher: Matcher | None, schedule: Schedule
    ) -> None:
        super().__init__(schedule)
        self.network, self.loss, self.matcher = network, loss, matcher

    def pretrained_part(self) -> nn.Module:
        backbone = self.network.encoder.backbone
        return backbone.stages if isinstance(backbone, TimmBackbone) else backbone

    def training_step(self, batch: Batch) -> Tensor:
        return self.total_loss(self.losses(batch), "train", len(batch["fractured"]))

    def validation_step(self, batch: Batch) -> Tensor:
        return self.total_loss(self.losses(batch), "validation", len(batch["fractured"]))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        fractured, anchors = batch["fractured"].float(), self.network.anchors
        logits, crops = self.network(batch["crops"], batch["study"], batch["view"], len(fractured))
        with torch.autocast("cuda" if logits.is_cuda else "cpu", enabled=False):
            losses = {"study": self.loss.study(logits, fractured)}
            if self.matcher is not None:
                matches = self.matcher(anchors, batch["boxes"])
                losses |= self.loss.boxes(crops, anchors, matches, batch)
        return losses
