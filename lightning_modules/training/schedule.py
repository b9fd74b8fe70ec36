"""The optimiser and learning-rate schedule of either stage."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

_WARMUP_SHARE = 0.08
STEPS_PER_SYNC = 10  # reading a value makes the host wait for the GPU, so it is done this seldom


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    optimizer: Literal["sgd", "adam", "adamw"]
    learning_rate: float
    weight_decay: float
    momentum: float = 0.9  # Adam's first beta
    cosine: bool = False  # a linear warm-up and a cosine decay, in place of a constant rate
    backbone_rate: float = 1  # the pretrained backbone's share of the learning rate
    clip_norm: float | None = None  # the largest norm of a step's gradient

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_size, self.learning_rate) <= 0:
            raise ValueError("steps, batch_size and learning_rate must be positive")
        if min(self.weight_decay, self.backbone_rate, self.clip_norm or 0) < 0:
            raise ValueError("weight_decay, backbone_rate and clip_norm must be 0 or more")

    def rate_factor(self, step: int) -> float:
        if not self.cosine:
            return 1
        warmup = min((step + 1) / (_WARMUP_SHARE * self.steps), 1)
        return warmup * (1 + math.cos(math.pi * step / self.steps)) / 2


class ScheduledModule(pl.LightningModule):
    """A module that trains on a sum of named losses, by a Schedule."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule = schedule
        self._unchecked: list[tuple[int, dict[str, Tensor]]] = []  # steps, and their losses

    @abstractmethod
    def pretrained_part(self) -> nn.Module: ...

    def configure_optimizers(self) -> OptimizerLRScheduler:
        schedule = self.schedule
        # A fused optimiser undoes float16's loss scale itself, too late for clipping on a GPU.
        adam: Any = {
            "betas": (schedule.momentum, 0.999),
            "fused": self.device.type == "cpu" or None,
        }
        optimizers: dict[str, Callable[..., torch.optim.Optimizer]] = {
            "sgd": partial(torch.optim.SGD, momentum=schedule.momentum),
            "adam": partial(torch.optim.Adam, **adam),
            "adamw": partial(torch.optim.AdamW, **adam),
        }
        pretrained = set(self.pretrained_part().parameters())
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p not in pretrained]},
            {
                "params": [p for p in trained if p in pretrained],
                "lr": schedule.learning_rate * schedule.backbone_rate,
            },
        ]
        optimizer = optimizers[schedule.optimizer](
            groups, lr=schedule.learning_rate, weight_decay=schedule.weight_decay
        )
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule.rate_factor)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        if self.schedule.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters(), self.schedule.clip_norm)

    def total_loss(self, losses: dict[str, Tensor], prefix: str, batch_size: int) -> Tensor:
        """Log the losses and their sum. A non-finite one stops the run before anything is saved."""
        total = torch.stack([loss.float() for loss in losses.values()]).sum()
        detached = {name: loss.detach() for name, loss in {**losses, "loss": total}.items()}
        self._unchecked.append((self.global_step, detached))
        if total.device.type == "cpu" or len(self._unchecked) >= STEPS_PER_SYNC:
            self._check_losses()
        named = {f"{prefix}/{name}": loss for name, loss in detached.items()}
        self.log_dict(named, batch_size=batch_size, sync_dist=not self.training)
        return total

    def on_save_checkpoint(self, _: dict[str, Any]) -> None:
        self._check_losses()

    def on_train_end(self) -> None:
        self._check_losses()

    def _check_losses(self) -> None:
        unchecked, self._unchecked = self._unchecked, []
        if not unchecked:
            return
        totals = torch.stack([losses["loss"] for _, losses in unchecked]).cpu()
        for (step, losses), total in zip(unchecked, totals, strict=True):
            if not total.isfinite():
                values = {name: loss.item() for name, loss in losses.items()}
                raise FloatingPointError(f"The loss is not finite at step {step}: {values}")
