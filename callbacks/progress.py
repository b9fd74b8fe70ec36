"""Training progress that reads well on a terminal and in a cluster's log file."""

import sys
from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm


class StepProgress(pl.Callback):
    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        seconds = 0.5 if sys.stderr.isatty() else 20
        self.bar = tqdm(
            desc=self.label,
            total=trainer.max_steps,
            unit="step",
            mininterval=seconds,
            maxinterval=seconds,
        )

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, *_: Any
    ) -> None:
        self.bar.set_postfix(loss=f"{outputs['loss'].item():.3f}", refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.close()
