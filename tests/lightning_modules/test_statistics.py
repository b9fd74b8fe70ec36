import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.nonparametric import rank_compare_2indep
from statsmodels.stats.proportion import proportion_confint

from datamodules.errors import InputError
from lightning_modules.evaluation.calibration import fit_platt
from lightning_modules.evaluation.curves import Froc, Roc, precision_at
from lightning_modules.evaluation.statistics import (
    delong_covariance,
    delong_test,
    holm,
    mcnemar_test,
    patient_weights,
    percentile_estimate,
)
from lightning_modules.evaluation.thresholds import HeldOut


@pytest.fixture(params=range(3))
def scored(request):
    """Labels, and two related systems' scores with many ties."""
    rng = np.random.default_rng(request.param)
    labels, shared = rng.random(120) < 0.3, rng.random(120)
    return labels, (0.25 * labels + 0.45 * shared + 0.3 * rng.random((2, 120))).round(1)


def test_weighted_curves_agree_with_scikit_learn(scored):
    labels, (scores, _) = scored
    weights = np.random.default_rng(0).integers(0, 4, (3, len(labels))).astype(float)
    roc = Roc(labels, scores, weights)
    for row, counts in enumerate(weights):
        area = reference.roc_auc_score(labels, scores, sample_weight=counts)
        false_rate, true_rate, _ = reference.roc_curve(
            labels, scores, sample_weight=counts, drop_intermediate=False
        )
        assert roc.area()[row] == pytest.approx(area)
        assert roc.sensitivity_at(0.9)[row] == pytest.approx(true_rate[false_rate <= 0.1].max())


def test_precision_is_the_best_that_reaches_each_recall():
    found = precision_at(np.array([1, 0, 1, 0]), np.array([4, 3, 2, 1]), np.array([0, 0.5, 1]))
    np.testing.assert_allclose(found, [1, 1, 2 / 3])


def test_average_precision_agrees_with_scikit_learn(scored):
    hits, (scores, _) = scored
    froc = Froc(pd.DataFrame({"score": scores, "hit": hits}), 2 * hits.sum(), images=40)
    assert 2 * froc.average_precision() == pytest.approx(
        reference.average_precision_score(hits, scores)
    )
    cut = min(s for s in [*scores, 2] if np.sum(~hits & (scores >= s)) <= 10)
    assert len(froc.hits_at(0.25)) == np.sum(scores[hits] >= cut)


def test_the_bootstrap_agrees_with_scipy_and_resamples_patients(scored):
    labels, (scores, _) = scored
    patients = np.arange(120)
    interval = percentile_estimate(Roc(labels, scores, patient_weights(patients, 120)).area())

    def area(rows):
        return stats.mannwhitneyu(scores[rows][labels[rows]], scores[rows][~labels[rows]])[0] / (
            labels[rows].sum() * (~labels[rows]).sum()
        )

    theirs = stats.bootstrap([np.arange(120)], area, n_resamples=1000, method="percentile", rng=0)
    np.testing.assert_allclose(interval[1:], theirs.confidence_interval, atol=0.015)

    # Four copies of each patient's study hold no more evidence than one.
    labels, scores, patients = (np.tile(values, 4) for values in (labels, scores, patients))
    copies = Roc(labels, scores, patient_weights(patients, 120)).area()
    assert percentile_estimate(copies) == pytest.approx(interval)
    assert np.isnan(percentile_estimate(np.ones(9)).low)


def test_delong_agrees_with_its_definition_and_with_statsmodels(scored):
    labels, scores = scored
    wins = (np.sign(scores[:, labels, None] - scores[:, None, ~labels]) + 1) / 2
    expected = (
        np.cov(wins.mean(axis=2)) / labels.sum() + np.cov(wins.mean(axis=1)) / (~labels).sum()
    )
    areas, covariance = delong_covariance(labels, scores)
    np.testing.assert_allclose(covariance, expected)
    single = rank_compare_2indep(scores[0, labels], scores[0, ~labels])
    assert (areas[0], covariance[0, 0]) == pytest.approx((single.prob1, single.var_prob))
    z = (areas[0] - areas[1]) / np.sqrt(expected[0, 0] + expected[1, 1] - 2 * expected[0, 1])
    assert delong_test(labels, *scores) == pytest.approx(stats.chi2.sf(z**2, 1))
    assert delong_test(labels, scores[0], scores[0]) == 1


def test_mcnemar_agrees_with_statsmodels(scored):
    labels, scores = scored
    first, second = (scores >= 0.5) == labels
    expected = mcnemar(pd.crosstab(first, second), exact=True).pvalue
    assert mcnemar_test(first, second) == pytest.approx(expected)
    assert mcnemar_test(first, first) == 1


def test_holm_counts_the_defined_tests():
    corrected = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected, [0.03, 0.06, np.nan, 0.06, 0.02])


class Identity(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, 0]

    predict = decision_function


def test_platt_scaling_agrees_with_scikit_learn(scored):
    labels, (scores, _) = scored
    column = 30 * scores[:, None] - 9
    theirs = CalibratedClassifierCV(FrozenEstimator(Identity().fit(column, labels)))
    expected = theirs.fit(column, labels).predict_proba(column)[:, 1]
    ours = fit_platt(column[:, 0], labels).of_score(column[:, 0])
    np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize("scores", [[-9, -8, 8, 9], [9, 8, -8, -9], [1, 1, 1, 1]])
def test_calibration_stays_finite_and_never_turns_the_ranking_over(scores):
    line = fit_platt(np.array(scores, float), np.array([0, 0, 1, 1]))
    assert 0.1 < line.of_score(-9) < line.of_score(9) < 0.9


def test_a_threshold_for_a_sensitivity_is_the_highest_that_reaches_it():
    held_out = HeldOut(list(np.arange(1, 11) / 10), [0.05, 0.15, 0.25])
    assert [held_out.threshold(s) for s in (1, 0.9, 0.81, 0.7)] == pytest.approx(
        [0.075, 0.175, 0.175, 0.35]
    )
    rate = held_out.sensitivity(0.175)
    assert (rate.low, rate.high) == pytest.approx(proportion_confint(9, 10, method="beta"))
    with pytest.raises(InputError, match="fractured"):
        HeldOut([], [0.1]).threshold(0.9)
