"""Training progress that reads well on a terminal and in a cluster's log file."""

import sys
from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm


class StepProgress(pl.Callback):
    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.global_step and trainer.is_global_zero:
            print(f"Resuming {self.label} from step {trainer.global_step}", flush=True)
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
        self.bar.set_postfix(loss=f"{outputs['loss'].item():.3f}", refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.close()
