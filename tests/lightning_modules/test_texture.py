import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.images.image import View
from experiments.combine import combine as combine_command
from experiments.predict import predict
from experiments.reporting.study_report import report_runs
from experiments.results.folder import read_result
from experiments.training.fold import run_fold
from lightning_modules.bundle import load_bundle
from lightning_modules.evaluation.rules import combine
from lightning_modules.inference.answers import tabulate
from lightning_modules.texture import search
from lightning_modules.texture.estimators import GaussianBayes, GiniSVM, kernel_expansion
from lightning_modules.texture.maps import MAPS
from tests.helpers import QUICK_STAGE1, TINY_STAGE1, command, configure, edit_table, quick_run

SMALL = [
    "texture.search={folds:3,shrinkage:[0.9],C:[1],gamma:[0.5,2],degree:[2]}",
    "texture.preset.grid={columns:3,rows:3}",
]


def texture_run(data, out, *overrides):
    place = [f"data={data}", f"out={out}", "fold=3", "wandb.mode=disabled", "localizer=annotated"]
    return run_fold(*configure("recipe=texture", *place, *SMALL, *overrides))


@pytest.fixture(scope="module")
def finished(phantoms, tmp_path_factory):
    root = tmp_path_factory.mktemp("texture")
    texture_run(phantoms, root / "texture")
    quick_run(phantoms, root / "fast")
    return root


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


def test_a_fold_has_the_networks_files_and_a_bundle_that_repeats_it(finished, phantoms):
    names = [{p.name for p in (finished / run / "fold3").iterdir()} for run in ("texture", "fast")]
    assert names[0] == names[1]
    result, cohort = read_result(finished / "texture/fold3"), load_cohort(phantoms, 3)
    assert set(result.validation.studies.study) == set(cohort.known().study)
    model = load_bundle(finished / "texture/fold3/model")
    again = tabulate(model.assess_cohort(cohort.part("test"), cohort.pictures))
    assert result.test.studies.p_fracture.notna().all()
    np.testing.assert_allclose(again.studies.p_fracture, result.test.studies.p_fracture)
    page = (finished / "texture/fold3/report.html").read_text()
    assert all(f'class="{drawn}"' in page for drawn in ("contour", "orientation", "heat"))


def test_a_tiny_or_flat_region_is_not_assessed(finished, phantoms):
    model = load_bundle(finished / "texture/fold3/model")
    picture = load_cohort(phantoms, 3).pictures["images/phantom0000-AP.png"]
    bones = {View.AP: np.array([[70, 90, 78, 98, 1.0]]), View.LA: np.array([[9, 9, 90, 90, 1.0]])}
    answer = model.assess({View.AP: picture, View.LA: 0 * picture}, "", bones)
    assert answer.reason == "a region of 8×8 px, too small for its grid, in AP; a flat region in LA"
    assert answer.p_fracture is None


def test_predict_applies_it_after_a_localizer(stored, tmp_path):
    start = [
        "stage1.min_score=0.01",
        *TINY_STAGE1,
        *QUICK_STAGE1,
        "texture.preset.grid={columns:1,rows:1}",
    ]
    expected = texture_run(stored / "cohort", tmp_path / "run", *start).test.studies
    command(predict, f"model={tmp_path}/run", f"input={stored}/cohort", f"out={tmp_path}/out")
    found = pd.read_csv(tmp_path / "out/predictions.csv").set_index("study").loc[expected.study]
    assert found.p_fracture.notna().any()
    np.testing.assert_allclose(found.p_fracture, expected.p_fracture)


def test_mean_maps_are_refitted_inside_and_test_labels_choose_nothing(
    finished, cohort_dir, tmp_path, monkeypatch
):
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.fold == "3", "fractured"] = "1"
    sizes, fit = [], search.Norm.fit
    monkeypatch.setattr(
        search.Norm, "fit", lambda *given: sizes.append(len(given[2])) or fit(*given)
    )
    result, first = texture_run(cohort_dir, tmp_path), read_result(finished / "texture/fold3")
    assert sizes == [16, 16, 16, 24] * 8
    assert result.thresholds == first.thresholds
    np.testing.assert_allclose(result.test.studies.p_fracture, first.test.studies.p_fracture)


@pytest.mark.parametrize("sides", ["mirror", "separate"])
def test_frontal_views_alone_work_with_sides_known_in_part(cohort_dir, tmp_path, sides):
    (cohort_dir / "fractures.csv").unlink()
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[:40, "side"] = ""
        images.loc[(images.view == "LA") & (images.index > 3)] = None
    result = texture_run(cohort_dir, tmp_path, f"texture.preset.sides={sides}")
    assert set(result.test.studies.status) == {"ok"}
    assert not [column for column in result.members if "LA" in column]


def test_the_first_setting_stands_unless_another_is_clearly_better():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    first, lucky, better = (skill * labels + rng.normal(size=200) for skill in (1, 1.2, 3))
    assert search._choose([("first", first), ("lucky", lucky)], labels)[0] == "first"
    assert search._choose([("first", first), ("better", better)], labels)[0] == "better"


def test_too_few_cases_for_the_inner_folds_is_a_clear_error(phantoms, tmp_path):
    with pytest.raises(InputError, match=r"fractured studies.*too few for 12 inner folds"):
        texture_run(phantoms, tmp_path, "texture.search.folds=12")


def test_runs_combine_on_validation_and_the_report_compares_all(finished):
    members = f"runs={finished}/fast,{finished}/texture"
    command(combine_command, members, f"out={finished}/both", "rule=auto")
    fast, texture, both = (read_result(finished / n / "fold3") for n in ("fast", "texture", "both"))
    assert list(both.validation.studies.study) == list(fast.validation.studies.study)
    joint = np.column_stack([run.test.studies.p_fracture for run in (fast, texture)])
    expected = combine(both.metrics["training"]["rule"], joint, 0.4)
    assert list(np.argsort(both.test.studies.p_fracture)) == list(np.argsort(expected))

    report_runs(finished)
    maps = pd.read_csv(finished / "tables/texture_maps.csv")
    assert list(maps["map"]) == [f"{v} {m}" for v in View for m in MAPS]
    assert "Gini SVM sensitivity_low" in maps
    assert len(pd.read_csv(finished / "tables/texture_rules.csv")) == 5 + 8
    assert len(pd.read_csv(finished / "tables/paired_tests.csv")) == 3
