"""The Lightning trainer of either stage, on the best hardware at hand."""

import logging
import signal
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pytorch_lightning as pl
import torch
from llvmlite.binding import get_host_cpu_features
from pydantic import Field
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import SIGTERMException

from callbacks.curves import Curves, read_curves
from callbacks.progress import StepProgress
from callbacks.resuming import LatestCheckpoint, SeedEachStep, WholeCheckpoints
from callbacks.tracking import Tracker
from datamodules.errors import InputError
from experiments.training.ranks import run_ranks
from lightning_modules.rotated import check_cuda_op
from lightning_modules.training.arrays import choose_device
from lightning_modules.training.schedule import ScheduledModule
from lightning_modules.training.weights import load_weights, save_weights

VALIDATION_ROUNDS = 5
GPU_LOADER_WORKERS = 4
CHECKPOINT, CURVES = "latest.ckpt", "curves/metrics.csv"


@dataclass(frozen=True)
class Hardware:
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    workers: int | None = None
    devices: Annotated[int, Field(ge=1)] = 1
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 30

    @property
    def device(self) -> str:
        return choose_device(self.accelerator)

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

    def processes(self, batch_size: int) -> int:
        """As many of the devices as share a batch evenly."""
        return max(count for count in range(1, self.devices + 1) if batch_size % count == 0)


def fit(
    module: ScheduledModule,
    data: pl.LightningDataModule,
    hardware: Hardware,
    *,
    stage: str,
    folder: Path,
    seed: int,
    tracker: Tracker,
) -> None:
    """Train to the schedule's last step, going on from what `folder` holds.

    It ends with the weights in `folder`/`stage`.safetensors, and with the curves beside them.
    """
    weights = folder / f"{stage}.safetensors"
    if not weights.is_file():
        processes = hardware.processes(module.schedule.batch_size)
        if hardware.device == "cuda":
            if processes > (gpus := torch.cuda.device_count()):
                raise InputError(f"trainer.devices={hardware.devices}, but torch sees {gpus} GPUs.")
            check_cuda_op()
        (folder / CURVES).parent.mkdir(parents=True, exist_ok=True)
        curves = Curves(folder / CURVES, partial(tracker.log_curve, stage))
        callbacks = [SeedEachStep(seed), StepProgress(stage), curves]
        train = partial(_train, module.cpu(), data, hardware, callbacks, weights)
        if processes == 1:
            train()
        else:
            run_ranks(train, processes)
    (folder / CHECKPOINT).unlink(missing_ok=True)
    load_weights(module, weights)
    tracker.log_curve(stage, read_curves(folder / CURVES))
    module.to(hardware.device)


def _train(
    module: ScheduledModule,
    data: pl.LightningDataModule,
    hardware: Hardware,
    callbacks: list[pl.Callback],
    weights: Path,
) -> None:
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    steps, processes = module.schedule.steps, hardware.processes(module.schedule.batch_size)
    latest = LatestCheckpoint(weights.with_name(CHECKPOINT), hardware.checkpoint_seconds)
    warnings.filterwarnings("ignore", "The `srun` command is available")
    trainer = pl.Trainer(
        accelerator=hardware.device,
        devices=processes,
        strategy=DDPStrategy(find_unused_parameters=True) if processes > 1 else "auto",
        use_distributed_sampler=False,
        # A fold starts its own processes, whatever a Slurm allocation around it says.
        plugins=[LightningEnvironment(), WholeCheckpoints()],
        precision=hardware.training_precision,
        max_steps=steps,
        val_check_interval=max(steps // VALIDATION_ROUNDS, 1),
        num_sanity_val_steps=0,
        logger=False,
        callbacks=[*callbacks, latest],
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not have many workers")
        warnings.filterwarnings("ignore", "Total length of `DataLoader`")  # nothing to validate on
        warnings.filterwarnings("ignore", ".*LeafSpec")
        warnings.filterwarnings("ignore", ".*checkpoint that ended before")  # our loader goes on
        try:
            trainer.fit(module, datamodule=data, ckpt_path=latest.path if latest.usable else None)
        except SIGTERMException:  # as it is, it would exit with 0
            raise SystemExit(128 + signal.SIGTERM) from None
    if trainer.is_global_zero:
        save_weights(module, weights)
