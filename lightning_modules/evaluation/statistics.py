"""A bootstrap over patients, and paired tests between two systems."""

from functools import lru_cache

import numpy as np
from scipy.stats import binomtest, norm

from lightning_modules.evaluation.auc import placements
from lightning_modules.evaluation.intervals import Estimate

RESAMPLES = 2000


def patient_weights(patients: np.ndarray, count: int) -> np.ndarray:
    """How often each row counts: once as it is, and then in each resample of `count` patients.

    `patients` numbers each row's patient. Every system gets the same resamples, so that their
    differences are paired.
    """
    return _resamples(count).take(patients, axis=1)


@lru_cache(maxsize=2)
def _resamples(count: int) -> np.ndarray:
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), drawn])


def percentile_estimate(draws: np.ndarray) -> Estimate:
    """From a metric, followed by its resamples. Resamples that all agree give no interval."""
    defined = draws[1:][np.isfinite(draws[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else (0, 0)
    if high - low < 1e-12 or np.isnan(draws[0]):
        return Estimate(float(draws[0]))
    return Estimate(float(draws[0]), low, high)


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact two-sided p."""
    apart = first_right[first_right != second_right]
    return float(binomtest(int(apart.sum()), len(apart)).pvalue) if len(apart) else 1.0


def delong_covariance(fractured: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The AUCs of several systems' scores (systems, studies), and their covariance.

    DeLong, DeLong and Clarke-Pearson (1988), from midranks.
    """
    parts = placements(fractured, scores)
    covariance = sum(np.atleast_2d(np.cov(part)) / part.shape[1] for part in parts)
    return parts[0].mean(axis=1), np.asarray(covariance)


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
