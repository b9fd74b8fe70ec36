"""DDP's processes. They live for one stage only, so they neither rerun a sweep nor test."""

import multiprocessing
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch.multiprocessing
from pytorch_lightning.plugins.environments import LightningEnvironment

from experiments.cli import plain_logging


def run_ranks(task: Callable[[], None], count: int) -> None:
    """Call a copy of `task` in each of `count` new processes, and wait for them.

    It travels by value. Lightning's own spawning passes a file descriptor for each tensor, and
    a ResNet-152 has more than the 1,024 that clusters allow.
    """
    with TemporaryDirectory() as scratch:
        pickled = Path(scratch) / "task.pickle"
        with pickled.open("wb") as file:
            pickle.dump(task, file)
        shared = pickled, LightningEnvironment().main_port, multiprocessing.get_start_method()
        torch.multiprocessing.spawn(_run_rank, shared, nprocs=count)


def _run_rank(rank: int, pickled: Path, port: int, start_method: str) -> None:
    os.environ.update(LOCAL_RANK=str(rank), MASTER_PORT=str(port))
    multiprocessing.set_start_method(start_method, force=True)  # for the loader's workers
    with pickled.open("rb") as file:
        task = pickle.load(file)
    with plain_logging():
        task()
