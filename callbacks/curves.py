"""Training curves. They are part of a checkpoint, so a resumed run has no gap and no repeat."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pytorch_lightning as pl
import torch

from callbacks.tracking import Row
from datamodules.storage.atomic import replacing
from lightning_modules.training.schedule import STEPS_PER_SYNC


class Curves(pl.Callback):
    """Writes `path` when training ends. `watcher` gets the rows so far after each new one."""

    def __init__(self, path: Path, watcher: Callable[[list[Row]], None]) -> None:
        self.path, self.watcher = path, watcher
        self.rows: list[Row] = []

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.global_step % STEPS_PER_SYNC == 0 or trainer.global_step == trainer.max_steps:
            self._record(trainer, "train/")

    def on_validation_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        self._record(trainer, "validation/")

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if trainer.is_global_zero:
            with replacing(self.path) as scratch:
                pd.DataFrame(self.rows).to_csv(scratch, index=False)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows = state["rows"]

    def _record(self, trainer: pl.Trainer, prefix: str) -> None:
        logged = trainer.callback_metrics.items()
        if losses := {name: value for name, value in logged if name.startswith(prefix)}:
            values = torch.stack(list(losses.values())).cpu().tolist()
            self.rows.append(
                {"step": trainer.global_step, **dict(zip(losses, values, strict=True))}
            )
            self.watcher(self.rows)


def read_curves(path: Path) -> list[Row]:
    if not path.is_file():
        return []
    return [dict(row.dropna().items()) for _, row in pd.read_csv(path).iterrows()]
