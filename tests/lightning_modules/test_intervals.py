import numpy as np
import pytest
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.nonparametric import rank_compare_2indep

from lightning_modules.evaluation.auc import auc_estimate, auc_variance
from lightning_modules.evaluation.estimates import (
    predictive_values,
    sensitivity_at,
    study_estimates,
)
from lightning_modules.evaluation.intervals import (
    effective_count,
    mean_estimate,
    paired_gain,
    predictive_value,
)
from lightning_modules.evaluation.statistics import patient_weights
from tests.lightning_modules.test_evaluation import studies


def coverage(fractures, auc, per_patient, spread=1.0, trials=300):
    """Of sensitivity and AUC, with 100 healthy studies. Scores in one patient correlate by 0.7."""
    rng = np.random.default_rng(0)
    fractured = np.arange(fractures + 100) < fractures
    patients = np.where(fractured, 1, -1) * (1 + np.arange(len(fractured)) // per_patient)
    numbers = np.unique(patients, return_inverse=True)[1]
    shift = stats.norm.ppf(auc) * np.hypot(1, spread)
    sensitivity, covered = stats.norm.sf(1.28, shift, spread), []
    for _ in range(trials):
        shared, own = rng.normal(size=(2, len(fractured)))
        noise = np.sqrt(0.7) * shared[numbers] + np.sqrt(0.3) * own
        scores = np.where(fractured, shift + spread * noise, noise)
        found = mean_estimate((scores[fractured] > 1.28) * 1.0, patients[fractured])
        area = auc_estimate(fractured, scores, patients)
        assert found.low < found.high and area.low < area.high
        covered.append([found.low <= sensitivity <= found.high, area.low <= auc <= area.high])
    return np.mean(covered, axis=0)


@pytest.mark.parametrize("fractures", [5, 20, 100])
@pytest.mark.parametrize(("auc", "per_patient"), [(0.8, 1), (0.95, 3), (0.995, 1)])
def test_intervals_cover_the_truth(fractures, auc, per_patient):
    assert coverage(fractures, auc, per_patient).min() >= 0.92


@pytest.mark.parametrize(("found", "count"), [(5, 5), (1, 1), (0, 7), (81, 263)])
def test_a_proportion_of_independent_studies_is_clopper_and_pearsons(found, count):
    ours = mean_estimate((np.arange(count) < found) * 1.0, np.arange(count))
    assert ours[1:] == pytest.approx(stats.binomtest(found, count).proportion_ci())


def test_the_effective_count_follows_statsmodels_clustered_variance():
    rng = np.random.default_rng(0)
    patients = rng.integers(0, 30, 100)
    values = (rng.random(30)[patients] > rng.random(100)) * 1.0
    model = OLS(values, np.ones(100))
    effect = (model.fit("pinv", "cluster", {"groups": patients}).bse / model.fit().bse) ** 2
    assert effective_count(values, patients) == pytest.approx(100 / effect[0])
    assert effective_count(np.ones(20), np.arange(20) // 4) == 5


def test_the_auc_interval_is_near_delongs_in_large_samples_and_counts_patients():
    rng = np.random.default_rng(0)
    fractured, patients = np.arange(600) < 300, np.arange(600)
    scores = rng.normal(fractured * 1.0)
    theirs = rank_compare_2indep(scores[fractured], scores[~fractured])
    assert auc_estimate(fractured, scores, patients) == pytest.approx(
        (theirs.prob1, *theirs.conf_int()), abs=0.004
    )
    copies = (np.tile(values, 3) for values in (fractured, scores, patients))
    assert auc_variance(*copies) == pytest.approx(theirs.var_prob)


def test_a_perfect_auc_ends_where_hanley_and_mcneils_variance_puts_it():
    area = auc_estimate(np.arange(25) < 5, -np.arange(25.0), np.arange(25)).low
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    variance = (area * (1 - area) + 4 * (q1 - area**2) + 19 * (q2 - area**2)) / 100
    assert (1 - area) / np.sqrt(variance) == pytest.approx(1.96, abs=1e-3)


def test_a_paired_gain_is_bonett_and_prices():
    """Bentur's 21 children, as Fagerland, Lydersen and Laake (2014) work them."""
    first, second = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [1, 1, 7, 12], axis=1).astype(bool)
    assert paired_gain(first, second, np.arange(21)) == pytest.approx(
        (-0.286, -0.508, -0.013), abs=1e-3
    )


def test_predictive_values_follow_bayes_rule_and_mercaldos_interval():
    table = studies([1] * 10 + [0] * 10, [0.9] * 9 + [0.1] * 9 + [0.9] * 2)
    values = predictive_values(table.assign(patient=range(20)), prevalence=0.1)
    assert (values["ppv"].value, values["npv"].value) == pytest.approx((9 / 27, 72 / 73))
    odds = 0.9 / 0.2 / 9 * np.exp(np.array([-1.96, 1.96]) * np.sqrt((1 / 9 + 4) / 2000))
    ours = predictive_value((0.9, 2000), (0.8, 2000), 0.1)
    assert ours[1:] == pytest.approx(odds / (1 + odds), abs=0.002)


def test_no_interval_of_a_perfect_system_has_zero_width():
    table = studies([1] * 5 + [0], [1.0] * 5 + [0.0]).assign(patient=range(6))
    estimates = study_estimates(table) | predictive_values(table, 0.1)
    estimates["at 90%"] = sensitivity_at(table, patient_weights(np.arange(6), 6), 0.9)
    for name, (value, low, high) in estimates.items():
        assert low <= value <= high and high - low > 0.01, name
