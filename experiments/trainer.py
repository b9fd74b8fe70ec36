"""The Lightning trainer of either stage, on the best hardware at hand."""

import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pytorch_lightning as pl
import torch
from llvmlite.binding import get_host_cpu_features
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins.environments import LightningEnvironment

from callbacks.progress import StepProgress
from lightning_modules.schedule import ScheduledModule

VALIDATION_ROUNDS = 5
GPU_LOADER_WORKERS = 4


@dataclass(frozen=True)
class Hardware:
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    workers: int | None = None

    @property
    def device(self) -> str:
        if self.accelerator == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        return self.accelerator

    @property
    def training_precision(self) -> Any:
        """Mixed precision where the hardware has it; emulated bfloat16 is slower than float32."""
        if self.precision != "auto":
            return self.precision
        if self.device == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return "bf16-mixed" if native else "16-mixed"
        return "bf16-mixed" if get_host_cpu_features().get("avx512bf16") else "32-true"

    @property
    def loader_workers(self) -> int:
        """On a CPU, workers would only take cores from the network."""
        if self.workers is not None:
            return self.workers
        return min(GPU_LOADER_WORKERS, torch.get_num_threads()) if self.device == "cuda" else 0


def fit(
    module: ScheduledModule, data: pl.LightningDataModule, hardware: Hardware, label: str, log: Path
) -> None:
    """Train to the schedule's last step, and write the curves to `log`/metrics.csv."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    steps = module.schedule.steps
    trainer = pl.Trainer(
        accelerator=hardware.device,
        devices=1,
        # A fold is one process, whatever a Slurm allocation round it says.
        plugins=[LightningEnvironment()],
        precision=hardware.training_precision,
        max_steps=steps,
        val_check_interval=max(steps // VALIDATION_ROUNDS, 1),
        num_sanity_val_steps=0,
        logger=CSVLogger(log, name="", version=""),
        log_every_n_steps=min(steps, 10),
        callbacks=[StepProgress(label)],
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not have many workers")
        warnings.filterwarnings("ignore", "Total length of `DataLoader`")  # nothing to validate on
        warnings.filterwarnings("ignore", ".*LeafSpec")
        trainer.fit(module, datamodule=data)
    module.to(hardware.device).eval()
