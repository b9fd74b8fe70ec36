"""Intervals by a bootstrap over patients, and paired tests between two systems."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest, norm, rankdata

from lightning_modules.evaluation.metrics import Measure

RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """From the figure itself, followed by those of the resamples. Undefined ones drop out."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return cls(float(values[0]), *map(float, np.nanpercentile(values[1:], [2.5, 97.5])))


class PatientBootstrap:
    """The same resamples for every system, so that their differences are paired."""

    def __init__(self, patient_of_study: pd.Series, resamples: int = RESAMPLES) -> None:
        numbers, patients = pd.factorize(patient_of_study, sort=True)
        self._number_of_study = pd.Series(numbers, patient_of_study.index)
        count, rng = len(patients), np.random.default_rng(0)
        drawn = rng.multinomial(count, np.full(count, 1 / count), resamples)
        self._counts = np.vstack([np.ones(count), drawn])

    def draws(self, rows: pd.DataFrame, measure: Measure) -> dict[str, np.ndarray]:
        """Each figure of the rows as they are, and then of each resample."""
        return measure(rows, self._counts.take(self._number_of_study[rows.study], axis=1))

    def estimates(self, rows: pd.DataFrame, measure: Measure) -> dict[str, Estimate]:
        return {name: Estimate.of(values) for name, values in self.draws(rows, measure).items()}


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact two-sided p."""
    apart = first_right[first_right != second_right]
    return float(binomtest(int(apart.sum()), len(apart)).pvalue) if len(apart) else 1.0


def delong_covariance(fractured: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The AUCs of several systems' scores (systems, studies), and their covariance.

    DeLong, DeLong and Clarke-Pearson (1988), from midranks.
    """
    overall = rankdata(scores, axis=1)
    placements = [
        (overall[:, group] - rankdata(scores[:, group], axis=1)) / np.sum(~group)
        for group in (fractured, ~fractured)
    ]
    covariance = sum(np.atleast_2d(np.cov(part)) / part.shape[1] for part in placements)
    return placements[0].mean(axis=1), np.asarray(covariance)


def delong_test(fractured: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p for equal AUCs. It is undefined with fewer than two studies of a class."""
    if min(fractured.sum(), (~fractured).sum()) < 2:
        return np.nan
    areas, covariance = delong_covariance(fractured, np.stack([first, second]))
    contrast = np.array([1, -1])
    difference, variance = areas @ contrast, contrast @ covariance @ contrast
    if variance <= 1e-15:
        return 1 if abs(difference) < 1e-12 else np.nan
    return float(2 * norm.sf(abs(difference) / np.sqrt(variance)))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Corrected for the number of those that are defined."""
    from statsmodels.stats.multitest import multipletests  # slow to import

    corrected, defined = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if defined.any():
        corrected[defined] = multipletests(p_values[defined], method="holm")[1]
    return corrected
