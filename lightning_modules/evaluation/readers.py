"""Readers' calls from a cohort's columns, and agreement between two sets of calls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from datamodules.errors import InputError
from lightning_modules.evaluation.columns import as_numbers, filled_cells, find_column
from lightning_modules.evaluation.curves import share

_WORDS = {
    **dict.fromkeys(["yes", "y", "true", "positive", "pos", "fracture", "fractured"], "1"),
    **dict.fromkeys(["no", "n", "false", "negative", "neg", "normal", "healthy"], "0"),
    **dict.fromkeys(["no fracture", "not fractured"], "0"),
}


@dataclass(frozen=True)
class Reader:
    name: str
    grades: pd.Series  # by study, for those with a call; higher is more surely fractured
    cut: float  # from this grade on, the call is "fractured"

    @classmethod
    def of(cls, images: pd.DataFrame, name: str, cut: float | None = None) -> "Reader":
        """A study takes its images' highest grade. The default cut is the middle of the grades."""
        column = find_column(images, name, "readers")
        texts = filled_cells(images, column)
        numbers = as_numbers(texts.str.lower().replace(_WORDS))
        if numbers.isna().any():
            raise InputError(
                f"readers: the column {column} holds “{texts[numbers.isna()].iloc[0]}”. A call is "
                "1 or 0, yes or no, a grade as a number, or blank. sheet= can give it anew."
            )
        grades = numbers.groupby(level=0).max()
        if grades.isin([0, 1]).all():
            return cls(column, grades, 1)
        if texts.str.lower().isin(_WORDS).any():
            raise InputError(
                f"readers: the column {column} mixes grades with words such as yes or no. "
                "Use one of them. sheet= can give the column anew."
            )
        middle = (grades.min() + grades.max()) / 2
        return cls(column, grades, grades[grades >= middle].min() if cut is None else cut)

    @property
    def graded(self) -> bool:
        return not self.grades.isin([0, 1]).all()

    def answers(self, studies: pd.DataFrame) -> pd.DataFrame:
        """The studies that have a call, with the grade as `p_fracture`, which only ranks them."""
        called = studies[studies.study.isin(self.grades.index)]
        grades = called.study.map(self.grades).astype(float)
        return called.assign(p_fracture=grades, decision=(grades >= self.cut).astype(float))


def kappa(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cohen's for two levels; for grades, with quadratic weights. `weights` is (..., studies)."""

    def mean(values: np.ndarray) -> np.ndarray:
        return share(weights @ values, weights.sum(axis=-1))

    first, second = first.astype(float), second.astype(float)
    by_chance = mean(first**2) + mean(second**2) - 2 * mean(first) * mean(second)
    return 1 - share(mean((first - second) ** 2), by_chance.round(12))
