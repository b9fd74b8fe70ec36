"""Whether probabilities mean what they say. All of it is of the assessed studies."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logit
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.nonparametric.smoothers_lowess import lowess

from lightning_modules.evaluation.intervals import Estimate, Z

_EDGE = 1e-6  # a probability of exactly 0 or 1 has no logit
_CURVE_POINTS = 101


def calibration_line(studies: pd.DataFrame) -> dict[str, Estimate]:
    """The slope of the labels on the logit, and the intercept with that slope held at 1.

    Where the probabilities part the classes, the slope is infinite, and so undefined.
    """
    studies = studies.dropna(subset="p_fracture")
    fractured = studies.fractured.to_numpy() == 1
    logits = logit(studies.p_fracture.to_numpy(float).clip(_EDGE, 1 - _EDGE))
    line = {"slope": Estimate(), "intercept": Estimate()}
    if fractured.all() or not fractured.any():
        return line
    ones, broken, healthy = np.ones(len(logits)), logits[fractured], logits[~fractured]
    if broken.min() < healthy.max() and healthy.min() < broken.max():
        line["slope"] = _first_coefficient(studies, np.column_stack([logits, ones]), None)
    line["intercept"] = _first_coefficient(studies, ones[:, None], logits)
    return line


def calibration_curve(studies: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """The share that is fractured at each probability, smoothed by LOWESS."""
    studies = studies.dropna(subset="p_fracture")
    if studies.p_fracture.nunique() < 3:
        return None
    grid = np.linspace(studies.p_fracture.min(), studies.p_fracture.max(), _CURVE_POINTS)
    # No robust iterations: they would take the rarer label for an outlier.
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = lowess(studies.fractured, studies.p_fracture, frac=0.75, it=0, xvals=grid)
    return grid, shares.clip(0, 1)


def _first_coefficient(
    studies: pd.DataFrame, design: np.ndarray, offset: np.ndarray | None
) -> Estimate:
    """With the larger of the model's own standard error and the one that is robust by patient."""
    model = GLM(studies.fractured.to_numpy(float), design, Binomial(), offset=offset)
    with warnings.catch_warnings(action="ignore"):  # of classes that are nearly parted
        fit = model.fit()
        value, error = fit.params[0], fit.bse[0]
        if studies.patient.nunique() > design.shape[1]:
            by_patient = {"groups": studies.patient.to_numpy()}
            error = np.fmax(error, model.fit(cov_type="cluster", cov_kwds=by_patient).bse[0])
    if not fit.converged or abs(value) > 1e3:
        return Estimate()
    return Estimate(float(value), float(value - Z * error), float(value + Z * error))
