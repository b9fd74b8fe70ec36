import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from lightning_modules.evaluation.rules import combine
from lightning_modules.texture import search
from lightning_modules.texture.estimators import GaussianBayes, GiniSVM, kernel_expansion


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    labels = (rng.random(40) < 0.3).astype(int)
    return rng.normal(size=(40, 3)) + 1.5 * labels[:, None], labels


@pytest.mark.parametrize("estimator", [GaussianBayes(), GiniSVM()])
def test_scikit_learn_accepts_the_estimator(estimator):
    outcomes = check_estimator(estimator, on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_the_gini_svm_matches_a_general_solver(problem, kernel):
    X, labels = problem
    y, bounds = 2.0 * labels - 1, np.where(labels, 0.9, 0.3)
    K = pairwise_kernels(X, X, kernel, filter_params=True, gamma=0.4, degree=2, coef0=1)
    Q = np.outer(y, y) * K + np.diag(1 / bounds)
    solved = minimize(
        lambda a: (a @ Q @ a / 2 - a.sum() / 2, Q @ a - 0.5),
        np.zeros(len(y)),
        jac=True,
        method="SLSQP",
        bounds=[(0, bound) for bound in bounds],
        constraints={"type": "eq", "fun": lambda a: a @ y, "jac": lambda _: y},
        options={"ftol": 1e-14, "maxiter": 1000},
    ).x
    free = (solved > 1e-6) & (solved < bounds - 1e-6)
    offset = np.mean((y * (0.5 - Q @ solved))[free])
    ours = GiniSVM(0.3, kernel, 0.4, class_weight={0: 1, 1: 3}).fit(X, labels)
    np.testing.assert_allclose(ours.dual_coef_[0] / 2, (y * solved)[ours.support_], atol=1e-4)
    expected = np.clip(0.5 + K @ (y * solved) + offset, 0, 1)
    np.testing.assert_allclose(ours.predict_proba(X)[:, 1], expected, atol=1e-4)


def test_bayes_follows_scipys_densities_and_the_priors(problem):
    X, labels = problem
    groups = [X[labels == label] for label in (0, 1)]
    variance = np.mean(np.vstack([group - group.mean(axis=0) for group in groups]) ** 2)
    joint = [
        len(g)
        * multivariate_normal(
            g.mean(0), 0.7 * np.cov(g.T, bias=True) + 0.3 * variance * np.eye(3)
        ).pdf(X)
        for g in groups
    ]
    ours = GaussianBayes(0.3).fit(X, labels).predict_proba(X)[:, 1]
    np.testing.assert_allclose(ours, joint[1] / sum(joint))


def test_an_svm_is_its_stored_arrays(problem):
    machine = SVC(gamma=0.3).fit(*problem)
    X = problem[0]
    np.testing.assert_allclose(kernel_expansion(machine, X), machine.decision_function(X))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("product", (0.108 / 0.25**2) / (0.108 / 0.25**2 + 0.042 / 0.75**2)),
        # The supports are -2 × 0.25 + 1.6 and -2 × 0.75 + 1.4.
        ("sum", 1 / (1 + np.exp(-2 * (1.1 + 0.1)))),
        ("max", 0.9 / (0.9 + 0.7)),
        ("min", 0.3 / (0.3 + 0.1)),
        ("majority", 0.4),
        ("1 of 3", 0.9),
        ("3 of 3", 0.3),
    ],
)
def test_each_rule_matches_a_worked_example_and_passes_over_absent_members(rule, expected):
    probabilities = np.array([[0.4, 0.9, 0.3, np.nan], [1, 0, np.nan, 1]])
    scores = combine(rule, probabilities, prior=0.25)
    assert scores[0] == pytest.approx(expected)
    assert 0 <= scores[1] <= 1


def test_the_first_setting_stands_unless_another_is_clearly_better():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    first, lucky, better = (skill * labels + rng.normal(size=200) for skill in (1, 1.2, 3))
    assert search._choose([("first", first), ("lucky", lucky)], labels)[0] == "first"
    assert search._choose([("first", first), ("better", better)], labels)[0] == "better"
