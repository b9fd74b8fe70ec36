"""The order of training samples, and the randomness of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader, Dataset


class TrainingStream(Dataset):
    """`length` samples, in shuffled passes over `pool`.

    A sample depends on the seed and its position alone, so loader workers neither repeat one
    another's augmentations nor change the result. Workers may get it pickled: `make_sample` must
    not lead to a data module, which holds the Trainer.
    """

    def __init__(
        self,
        make_sample: Callable[[int, np.random.Generator], Any],
        pool: np.ndarray,
        length: int,
        seed: int,
    ) -> None:
        self.make_sample, self.seed = make_sample, seed
        rng = np.random.default_rng(seed)
        passes = [rng.permutation(pool) for _ in range(length // len(pool) + 1)]
        self.order = np.concatenate(passes)[:length]

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, position: int) -> Any:
        rng = np.random.default_rng([self.seed, position + 1])
        return self.make_sample(int(self.order[position]), rng)

    def batches(
        self, batch_size: int, collate: Callable, workers: int, trainer: pl.Trainer | None
    ) -> DataLoader:
        """From the step that `trainer` resumes at. Its processes share each batch between them."""
        place = (trainer.global_step, trainer.global_rank, trainer.world_size) if trainer else ()
        positions = _Positions(len(self) // batch_size, batch_size, *place)
        return DataLoader(
            self,
            batch_sampler=positions,
            collate_fn=collate,
            num_workers=workers,
            pin_memory=trainer is not None and trainer.strategy.root_device.type == "cuda",
        )


@dataclass(frozen=True)
class _Positions:
    steps: int
    batch_size: int
    first_step: int = 0
    rank: int = 0
    processes: int = 1

    def __len__(self) -> int:
        return self.steps  # Lightning counts the steps before a checkpoint too

    def __iter__(self) -> Iterator[list[int]]:
        for step in range(self.first_step, self.steps):
            start = step * self.batch_size
            yield list(range(start + self.rank, start + self.batch_size, self.processes))


def balanced_pool(labels: np.ndarray) -> np.ndarray:
    """Indices in which the rarer class repeats until it is about as common as the other."""
    counts = np.bincount(labels)
    return np.repeat(np.arange(len(labels)), np.round(counts.max() / counts[labels]).astype(int))
