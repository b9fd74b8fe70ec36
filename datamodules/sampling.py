"""The order of training samples, and the randomness of each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset


class TrainingStream(Dataset):
    """`length` samples, in shuffled passes over `pool`.

    A sample depends on the seed and its position alone, so loader workers neither repeat one
    another's augmentations nor change the result.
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

    def batches(self, batch_size: int, collate: Callable, workers: int) -> DataLoader:
        return DataLoader(self, batch_size, collate_fn=collate, num_workers=workers)


def balanced_pool(labels: np.ndarray) -> np.ndarray:
    """Indices in which the rarer class repeats until it is about as common as the other."""
    counts = np.bincount(labels)
    return np.repeat(np.arange(len(labels)), np.round(counts.max() / counts[labels]).astype(int))
