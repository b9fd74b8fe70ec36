"""`launcher=gpus`: a job holds a slot, and runs in a process that sees only that slot's GPUs."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

from datamodules.errors import InputError
from experiments.sweeps.plan import Config

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def find_slots(gpus_per_job: int) -> list[str]:
    """Each slot as a value for CUDA_VISIBLE_DEVICES."""
    if _VISIBLE in os.environ:
        named = [name.strip() for name in os.environ[_VISIBLE].split(",")]
        gpus = list(dict.fromkeys(name for name in named if name and not name.startswith("-")))
    else:
        import torch

        gpus = [str(index) for index in range(torch.cuda.device_count())]
    if len(gpus) < gpus_per_job:
        raise InputError(
            f"launcher=gpus finds {len(gpus)} GPUs, and a job needs {gpus_per_job}. "
            f"Check {_VISIBLE}, or leave launcher= out."
        )
    starts = range(0, len(gpus) - gpus_per_job + 1, gpus_per_job)
    return [",".join(gpus[start : start + gpus_per_job]) for start in starts]


def run_in_slot(config: Config, name: str, slots: list[str], locks: Path, log: Path) -> None:
    """A process of its own frees the GPU for certain, and spares the sweep if it is killed."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with _free_slot(slots, locks) as slot, log.open("ab") as output:
        print(f"{name}: started on GPU {slot}, log in {log}", flush=True)
        subprocess.run(
            [sys.executable, "-u", "-m", "experiments.sweeps.job"],
            input=json.dumps(config).encode(),
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, _VISIBLE: slot},
        )
        print(f"{name}: ended on GPU {slot}", flush=True)


@contextmanager
def _free_slot(slots: list[str], locks: Path) -> Iterator[str]:
    """There are as many workers as slots, so one is free."""
    for number in cycle(range(len(slots))):
        with suppress(Timeout), FileLock(locks / f"{number}.lock", timeout=0):
            yield slots[number]
            return
