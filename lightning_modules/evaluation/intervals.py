"""95% intervals that keep their width and their coverage at the ends of the scale."""

from scipy.special import betaincinv


def exact_interval(share: float, count: float) -> tuple[float, float]:
    """Clopper and Pearson's, for a share of `count` trials. Neither needs to be whole."""
    successes, failures = share * count, (1 - share) * count
    return (
        float(betaincinv(successes, failures + 1, 0.025)) if share > 0 else 0.0,
        float(betaincinv(successes + 1, failures, 0.975)) if share < 1 else 1.0,
    )
