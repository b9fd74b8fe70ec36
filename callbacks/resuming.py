"""What lets a killed training go on to the very weights of an unbroken one."""

import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from datamodules.storage.atomic import replacing
from lightning_modules.training.schedule import STEPS_PER_SYNC


class SeedEachStep(pl.Callback):
    """A step's randomness follows from its number, so no generator's state needs saving."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        causes = np.random.SeedSequence([self.seed, trainer.global_step, trainer.global_rank])
        torch.manual_seed(int(causes.generate_state(1)[0]))


class LatestCheckpoint(Checkpoint):
    """Keeps one file, written anew every so many seconds."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds

    @property
    def usable(self) -> bool:
        """A power cut can leave a file that is cut short, in spite of the rename."""
        return zipfile.is_zipfile(self.path)

    def on_train_start(self, *_: Any) -> None:
        self._saved_at = time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.world_size > 1 and trainer.global_step % STEPS_PER_SYNC != 1:
            return  # for the processes to agree, each must wait for its GPU
        due = trainer.strategy.broadcast(time.monotonic() - self._saved_at >= self.seconds)
        # A validation round that follows this step would be skipped on resuming.
        interval = trainer.val_check_batch or 1
        validates = trainer.enable_validation and trainer.global_step % interval == 0
        if due and not validates and trainer.global_step < trainer.max_steps:
            trainer.save_checkpoint(self.path)
            self._saved_at = time.monotonic()


class WholeCheckpoints(TorchCheckpointIO):
    """Writes by a rename within the folder, and reads without running code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return torch.load(path, map_location="cpu", weights_only=True)
