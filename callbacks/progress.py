"""Training progress that reads well on a terminal and in a cluster's log file."""

import logging
import sys
from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm

from lightning_modules.training.schedule import STEPS_PER_SYNC

log = logging.getLogger(__name__)


class StepProgress(pl.Callback):
    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.global_step and trainer.is_global_zero:
            log.info("Resuming %s from step %d", self.label, trainer.global_step)
        seconds = 0.5 if sys.stderr.isatty() else 20
        self.bar = tqdm(
            desc=self.label.replace("stage", "Stage "),
            initial=trainer.global_step,
            disable=not trainer.is_global_zero,
            total=trainer.max_steps,
            unit="step",
            mininterval=seconds,
            maxinterval=seconds,
        )

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, *_: Any
    ) -> None:
        if trainer.global_step % STEPS_PER_SYNC == 0:
            self.bar.set_postfix(loss=f"{outputs['loss'].item():.3f}", refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.close()
