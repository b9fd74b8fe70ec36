import numpy as np
import pytest
from scipy.optimize import brentq, fsolve
from scipy.special import expit, logit

from lightning_modules.evaluation.curves import net_benefit
from lightning_modules.evaluation.reliability import calibration_curve, calibration_line
from tests.lightning_modules.test_evaluation import studies


@pytest.fixture
def overconfident():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 3000)
    labels = (rng.random(3000) < expit(0.5 * logits - 0.4)).astype(int)
    return studies(labels, expit(logits)).assign(patient=range(3000))


def test_the_slope_and_intercept_agree_with_independent_fits(overconfident):
    logits, labels = logit(overconfident.p_fracture.to_numpy()), overconfident.fractured
    line = calibration_line(overconfident)
    design = np.stack([logits, np.ones(len(logits))])
    slope = fsolve(lambda line: design @ (labels - expit(line @ design)), [0, 0])[0]
    intercept = brentq(lambda shift: expit(logits + shift).mean() - labels.mean(), -5, 5)
    assert (line["slope"].value, line["intercept"].value) == pytest.approx((slope, intercept), 1e-4)
    assert 0.4 < line["slope"].low < 0.5 < line["slope"].high < 0.6


def test_the_smooth_curve_follows_the_true_one(overconfident):
    predicted, observed = (values[10:-10] for values in calibration_curve(overconfident))
    np.testing.assert_allclose(observed, expit(0.5 * logit(predicted) - 0.4), atol=0.05)


def test_parted_classes_have_no_slope():
    table = studies([0, 0, 1, 1], [0.1, 0.2, 0.8, 1]).assign(patient=range(4))
    assert np.isnan(calibration_line(table)["slope"].value)


def test_net_benefit_is_that_of_vickers_and_elkins_example():
    """65 true and 225 false positives among 902 men, at a threshold of 10%."""
    counts = [65, 225, 22, 590]
    fractured, scores = np.repeat([True, False] * 2, counts), np.repeat([0.2, 0.2, 0, 0], counts)
    assert net_benefit(fractured, scores, np.array([0.1])) == pytest.approx([0.0443], abs=1e-4)
