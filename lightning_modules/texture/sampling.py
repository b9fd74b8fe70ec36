"""Adaptive sampling: a fixed grid of half-overlapping windows on a region of any size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

MIN_WINDOW = 5  # pixels a side; an MRF has eight weights to fit


@dataclass(frozen=True)
class Grid:
    """A window is two cells by two, of (columns + 1) × (rows + 1) equal cells."""

    columns: int
    rows: int

    def __post_init__(self) -> None:
        if min(self.columns, self.rows) < 1:
            raise ValueError("a grid needs a column and a row")

    def fits(self, shape: tuple[int, ...]) -> bool:
        return min(2 * shape[0] / (self.rows + 1), 2 * shape[1] / (self.columns + 1)) >= MIN_WINDOW

    def edges(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The cells' borders, down and across."""
        down, across = (
            np.linspace(0, side, count + 2).round().astype(int)
            for side, count in zip(shape, (self.rows, self.columns), strict=True)
        )
        return down, across

    def windows(self, shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
        """Row by row."""
        down, across = self.edges(shape)
        for row in range(self.rows):
            for column in range(self.columns):
                yield slice(down[row], down[row + 2]), slice(across[column], across[column + 2])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(..., H, W) to each window's sum (..., rows, columns)."""
        down, across = self.edges(values.shape[-2:])
        cells = np.add.reduceat(np.add.reduceat(values, across[:-1], -1), down[:-1], -2)
        pairs = cells[..., :-1] + cells[..., 1:]
        return pairs[..., :-1, :] + pairs[..., 1:, :]
