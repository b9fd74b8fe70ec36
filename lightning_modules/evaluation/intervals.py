"""95% intervals that keep their width and their coverage at the ends of the scale.

A patient's studies are alike, so they count as fewer independent ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

Z = float(ndtri(0.975))
_QUANTILES = (np.arange(400) + 0.5) / 400


class Estimate(NamedTuple):
    """What is undefined is NaN."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def exact_interval(share: float, count: float) -> tuple[float, float]:
    """Clopper and Pearson's, for a share of `count` trials. Neither needs to be whole."""
    return float(_lower_limit(share, count, 0.025)), 1 - float(
        _lower_limit(1 - share, count, 0.025)
    )


def mean_estimate(values: np.ndarray, patients: np.ndarray) -> Estimate:
    """For a proportion, or any mean of values in [0, 1]: Korn and Graubard's interval."""
    if not len(values):
        return Estimate()
    mean = float(np.mean(values))
    return Estimate(mean, *exact_interval(mean, effective_count(values, patients)))


def effective_count(values: np.ndarray, patients: np.ndarray) -> float:
    """How many independent trials would give a share with the variance of this mean."""
    mean, count = np.mean(values), len(values)
    if np.ptp(values) < 1e-12 or len(set(patients)) < 2:
        return cautious_count(patients)
    variance = max(variance_of_mean(values, patients), np.var(values, ddof=1) / count)
    if np.isin(values, (0, 1)).all():
        return float(mean * (1 - mean) / variance * count / (count - 1))
    small_sample = (Z / stdtrit(len(set(patients)) - 1, 0.975)) ** 2
    return max(float(mean * (1 - mean) / variance * small_sample), cautious_count(patients))


def cautious_count(patients: np.ndarray) -> float:
    """The effective count if a patient's studies always agree, for data that cannot tell."""
    sizes = np.unique(patients, return_counts=True)[1]
    return float(sizes.sum() ** 2 / np.sum(sizes**2))


def influences(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each value's part in the error of the mean, scaled as for an unbiased variance."""
    count = len(set(patients))
    return (values - np.mean(values)) / len(values) * np.sqrt(count / max(count - 1, 1))


def clustered_variance(parts: np.ndarray, patients: np.ndarray) -> float:
    return float(np.sum(np.bincount(np.unique(patients, return_inverse=True)[1], parts) ** 2))


def variance_of_mean(values: np.ndarray, patients: np.ndarray) -> float:
    return clustered_variance(influences(values, patients), patients)


def paired_gain(first: np.ndarray, second: np.ndarray, patients: np.ndarray) -> Estimate:
    """The difference of two proportions of the same studies: Bonett and Price's interval."""
    if not len(first):
        return Estimate()
    gains = first.astype(float) - second
    count = cautious_count(patients)
    if np.ptp(gains) > 0 and len(set(patients)) > 1:
        independent = np.var(gains, ddof=1) / len(gains)
        count = len(gains) * independent / max(variance_of_mean(gains, patients), independent)
    won, lost = ((np.mean(gains == sign) * count + 1) / (count + 2) for sign in (1, -1))
    reach = Z * np.sqrt((won + lost - (won - lost) ** 2) / (count + 2))
    low, high = np.clip([won - lost - reach, won - lost + reach], -1, 1).tolist()
    return Estimate(float(gains.mean()), low, high)


def predictive_value(
    own: tuple[float, float], other: tuple[float, float], prevalence: float
) -> Estimate:
    """How often a call of one class is right, where that class has this prevalence.

    Each pair is the share of a class that is decided rightly, and its effective count. The interval
    melds their exact ones (Fay, Proschan and Brittain).
    """

    def bayes(own_share: np.ndarray, other_share: np.ndarray) -> np.ndarray:
        right = prevalence * own_share
        with np.errstate(invalid="ignore"):
            return right / (right + (1 - prevalence) * (1 - other_share))

    lows = [_lower_limit(share, count, _QUANTILES) for share, count in (own, other)]
    highs = [1 - _lower_limit(1 - share, count, _QUANTILES) for share, count in (own, other)]
    return Estimate(
        float(bayes(np.array(own[0]), np.array(other[0]))),
        float(np.quantile(bayes(*np.meshgrid(*lows)), 0.025)),
        float(np.quantile(bayes(*np.meshgrid(*highs)), 0.975)),
    )


def _lower_limit(share: float, count: float, level: float | np.ndarray) -> np.ndarray:
    if share <= 0:
        return np.zeros_like(level)
    return betaincinv(share * count, (1 - share) * count + 1, level)
