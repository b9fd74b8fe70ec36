"""Metrics with their intervals, from tables whose `patient` numbers each row's patient."""

import numpy as np
import pandas as pd

from lightning_modules.evaluation.auc import auc_estimate
from lightning_modules.evaluation.curves import Roc
from lightning_modules.evaluation.intervals import (
    Estimate,
    effective_count,
    exact_interval,
    mean_estimate,
    predictive_value,
)
from lightning_modules.evaluation.metrics import Mean, f1_of, ranked, study_means
from lightning_modules.evaluation.statistics import percentile_estimate


def mean_estimates(means: dict[str, Mean], rows: pd.DataFrame) -> dict[str, Estimate]:
    patients = rows.patient.to_numpy()
    return {
        name: mean_estimate(values[among].astype(float), patients[among])
        for name, (values, among) in means.items()
    }


def study_estimates(studies: pd.DataFrame) -> dict[str, Estimate]:
    estimates = mean_estimates(study_means(studies), studies)
    f1 = Estimate(*map(f1_of, estimates.pop("jaccard")))
    return {
        "auc": auc_estimate(*ranked(studies), studies.patient.to_numpy()),
        **estimates,
        "f1": f1,
    }


def predictive_values(studies: pd.DataFrame, prevalence: float) -> dict[str, Estimate]:
    if studies.fractured.nunique() < 2:
        return {"ppv": Estimate(), "npv": Estimate()}
    means, patients = study_means(studies), studies.patient.to_numpy()
    found, cleared = (
        (right[among].mean(), effective_count(right[among].astype(float), patients[among]))
        for right, among in (means["sensitivity"], means["specificity"])
    )
    return {
        "ppv": predictive_value(found, cleared, prevalence),
        "npv": predictive_value(cleared, found, 1 - prevalence),
    }


def sensitivity_at(studies: pd.DataFrame, weights: np.ndarray, specificity: float) -> Estimate:
    """Read off the ROC curve. `weights` are the bootstrap's, which moves the threshold too.

    The interval also holds the exact one, as the bootstrap's shrinks to nothing near 1.
    """
    fractured, scores = ranked(studies)
    value, low, high = percentile_estimate(
        Roc(fractured, scores, weights).sensitivity_at(specificity)
    )
    if np.isnan(value):
        return Estimate()
    found = np.argsort(np.argsort(-scores[fractured])) < round(value * fractured.sum())
    count = effective_count(found.astype(float), studies.patient.to_numpy()[fractured])
    exact_low, exact_high = exact_interval(value, count)
    return Estimate(value, float(np.fmin(low, exact_low)), float(np.fmax(high, exact_high)))
