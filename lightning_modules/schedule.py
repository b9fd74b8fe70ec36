"""The optimiser and learning-rate schedule of either stage."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

_WARMUP_SHARE = 0.08


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    optimizer: Literal["sgd", "adam", "adamw"]
    learning_rate: float
    weight_decay: float
    momentum: float = 0.9  # Adam's first beta
    cosine: bool = False  # a linear warm-up and a cosine decay, in place of a constant rate

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_size, self.learning_rate) <= 0 or self.weight_decay < 0:
            raise ValueError(
                "steps, batch_size and learning_rate must be positive, and weight_decay 0 or more"
            )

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

    def configure_optimizers(self) -> OptimizerLRScheduler:
        schedule = self.schedule
        betas = (schedule.momentum, 0.999)
        optimizers: dict[str, Callable[..., torch.optim.Optimizer]] = {
            "sgd": partial(torch.optim.SGD, momentum=schedule.momentum),
            "adam": partial(torch.optim.Adam, betas=betas, fused=True),
            "adamw": partial(torch.optim.AdamW, betas=betas, fused=True),
        }
        optimizer = optimizers[schedule.optimizer](
            [parameter for parameter in self.parameters() if parameter.requires_grad],
            lr=schedule.learning_rate,
            weight_decay=schedule.weight_decay,
        )
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule.rate_factor)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def total_loss(self, losses: dict[str, Tensor], prefix: str, batch_size: int) -> Tensor:
        """Log the losses and their sum. A non-finite one stops the run."""
        total = torch.stack([loss.float() for loss in losses.values()]).sum()
        if not total.isfinite():
            values = {name: loss.item() for name, loss in losses.items()}
            raise FloatingPointError(f"The loss is not finite at step {self.global_step}: {values}")
        named = {
            f"{prefix}/{name}": loss.detach() for name, loss in {**losses, "loss": total}.items()
        }
        self.log_dict(named, batch_size=batch_size)
        return total
