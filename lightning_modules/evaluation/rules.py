"""Kittler's rules (IEEE TPAMI 20(3), 1998) and votes, for two classes."""

import re

import numpy as np
from scipy.special import expit, logit

from lightning_modules.evaluation.calibration import safe_logit

KITTLER_RULES = ("sum", "product", "max", "min", "majority")


def rule_names(members: int) -> list[str]:
    return [*KITTLER_RULES, *(f"{needed} of {members}" for needed in range(1, members + 1))]


def combine(rule: str, probabilities: np.ndarray, prior: float) -> np.ndarray:
    """(studies, members) to a score in [0, 1] that is 0.5 or more where the rule says fractured.

    NaN marks a member that has no answer, and each study needs one that has.
    """
    counts = np.sum(~np.isnan(probabilities), axis=1)
    if rule == "product":
        return expit(np.nansum(safe_logit(probabilities), axis=1) - (counts - 1) * logit(prior))
    if rule == "sum":
        # With its prior term the sum can leave [0, 1], and clipping it would lose the ranking.
        return expit(4 * ((1 - counts) * prior + np.nansum(probabilities, axis=1) - 0.5))
    if rule in ("max", "min"):  # for two classes they decide alike, but rank differently
        extreme = np.nanmax if rule == "max" else np.nanmin
        fractured, healthy = (
            extreme(p, axis=1) + 1e-12 for p in (probabilities, 1 - probabilities)
        )
        return fractured / (fractured + healthy)
    if rule == "majority":
        needed = counts // 2 + 1
    elif vote := re.fullmatch(r"(\d+) of (\d+)", rule):
        needed = np.ceil(counts * int(vote[1]) / int(vote[2])).astype(int)
    else:
        raise ValueError(f"there is no rule named {rule}")
    # The k-th largest probability reaches 0.5 exactly where k members vote for a fracture.
    return -np.sort(-probabilities, axis=1)[np.arange(len(counts)), needed - 1]
