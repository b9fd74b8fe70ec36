"""`launcher=gpus`: a job holds a slot, and runs in a process that sees only that slot's GPUs."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

from datamodules.errors import InputError
from experiments.cli import plain_logging
from experiments.sweeps.plan import Config

log = logging.getLogger(__name__)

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


@plain_logging()
def run_in_slot(config: Config, name: str, slots: list[str], locks: Path, log_file: Path) -> None:
    """A process of its own frees the GPU for certain, and spares the sweep if it is killed."""
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with _free_slot(slots, locks) as slot, log_file.open("ab") as output:
        log.info("%s: started on GPU %s, log in %s", name, slot, log_file)
        subprocess.run(
            [sys.executable, "-u", "-m", "experiments.sweeps.job"],
            input=json.dumps(config).encode(),
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, _VISIBLE: slot},
        )
        log.info("%s: ended on GPU %s", name, slot)


@contextmanager
def _free_slot(slots: list[str], locks: Path) -> Iterator[str]:
    """There are as many workers as slots, so one is free."""
    for number in cycle(range(len(slots))):
        with suppress(Timeout), FileLock(locks / f"{number}.lock", timeout=0):
            yield slots[number]
            return
