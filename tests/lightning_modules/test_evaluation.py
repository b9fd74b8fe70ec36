import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from datamodules.geometry.boxes import ROTATED_COLUMNS
from lightning_modules.evaluation.choosing import choose_thresholds
from lightning_modules.evaluation.metrics import evaluate, study_metrics
from lightning_modules.evaluation.tables import BOX_COLUMNS, Predictions, Thresholds, Truth
from tests.helpers import python


def studies(labels, probabilities):
    table = pd.DataFrame({"study": list(map(str, range(len(labels)))), "p_fracture": probabilities})
    predictions = Predictions(
        table.assign(status="ok", reason=""), pd.DataFrame(columns=BOX_COLUMNS)
    )
    return predictions.decided(Thresholds()).studies.assign(fractured=labels)


@pytest.mark.parametrize("seed", range(3))
def test_study_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, 80)
    probabilities = (0.7 * rng.random(80) + 0.3 * labels).round(1)
    called = probabilities >= 0.5
    ours = study_metrics(studies(labels, probabilities))
    expected = {
        "accuracy": reference.accuracy_score(labels, called),
        "sensitivity": reference.recall_score(labels, called),
        "specificity": reference.recall_score(labels, called, pos_label=0),
        "precision": reference.precision_score(labels, called),
        "f1": reference.f1_score(labels, called),
        "brier": reference.brier_score_loss(labels, probabilities),
        **dict(
            zip(
                ["tn", "fp", "fn", "tp"],
                reference.confusion_matrix(labels, called).flat,
                strict=True,
            )
        ),
        "auc": reference.roc_auc_score(labels, probabilities),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_not_assessed_is_a_wrong_decision_and_the_worst_rank():
    table = studies([1, 1, 0, 0], [1, np.nan, 0, np.nan])
    assert table.decision.isna().tolist() == [False, True, False, True]
    metrics = study_metrics(table)
    assert (metrics["sensitivity"], metrics["specificity"], metrics["auc"]) == (0.5, 0.5, 0.25)


def test_undefined_metrics_are_none():
    metrics = study_metrics(studies([0, 0], [0.1, 0.2]))
    assert metrics["auc"] is metrics["sensitivity"] is metrics["precision"] is None


@pytest.fixture
def example():
    """Studies 0 to 3 are fractured, and 3 has no true box."""
    table = studies([1, 1, 1, 1, 0, 0], [0.9, 0.8, 0.4, 0.7, 0.2, 0.1])
    images = table[["study", "fractured"]].assign(
        patient=table.study,
        view="AP",
        path=table.study,
        bone_x1=0,
        bone_y1=0,
        bone_x2=40,
        bone_y2=40,
    )
    fractures = pd.DataFrame(
        [(path, 20, 20, 10, 10, 0) for path in "012"], columns=["path", *ROTATED_COLUMNS]
    )
    found = [
        ("0", "fracture", 20, 10, 5, 0.9),  # a hit, at IoU 0.5
        ("1", "fracture", 90, 10, 10, 0.8),  # misplaced, and above a better box
        ("1", "fracture", 20, 10, 10, 0.7),
        ("2", "fracture", 20, 10, 10, 0.3),  # below the threshold
        ("3", "fracture", 20, 10, 10, 0.9),  # left out
        ("4", "fracture", 20, 10, 10, 0.6),  # in a study that is decided "no fracture"
        ("5", "fracture", 20, 10, 10, 0.1),
        ("0", "bone", 20, 40, 30, 0.4),
        ("1", "bone", 20, 40, 10, 0.9),
    ]
    rows = [(name, "AP", name, kind, x, 20, w, h, 0, score) for name, kind, x, w, h, score in found]
    return Predictions(table, pd.DataFrame(rows, columns=BOX_COLUMNS)), Truth(images, fractures)


def test_box_metrics_count_images_by_their_top_passing_box(example):
    predictions, truth = example
    decided = predictions.decided(Thresholds())
    metrics = evaluate(decided, decided, truth, hit_iou=0.3)
    expected = {"pictures": 5, "accuracy": 3 / 5, "recall": 1 / 3, "precision": 1 / 2, "iou": 0.5}
    assert metrics["boxes"]["AP"] == pytest.approx(expected)
    assert list(metrics["boxes"]) == ["AP", "both"]
    assert metrics["stage1"]["AP"] == pytest.approx({"pictures": 6, "recall": 1 / 6, "iou": 1 / 6})
    assert evaluate(decided, decided, truth, hit_iou=0.6)["boxes"]["AP"]["recall"] == 0


def test_thresholds_lie_between_the_scores_that_they_part(example):
    predictions, truth = example
    thresholds = choose_thresholds(predictions, truth, hit_iou=0.3)
    assert (thresholds.study, thresholds.box) == pytest.approx((0.3, 0.2))
    healthy = Predictions(predictions.studies[4:], predictions.boxes)
    assert choose_thresholds(healthy, truth, hit_iou=0.3) == Thresholds()


def test_the_box_threshold_keeps_out_weak_boxes_beside_a_hit(example):
    predictions, truth = example
    beside = predictions.boxes[:1].assign(cx=70, score=0.26)
    boxes = pd.concat([predictions.boxes, beside], ignore_index=True)
    thresholds = choose_thresholds(Predictions(predictions.studies, boxes), truth, hit_iou=0.3)
    assert thresholds.box == pytest.approx(0.28)


def test_one_weak_hit_does_not_let_many_false_boxes_pass(example):
    predictions, truth = example
    beside = [predictions.boxes[:1].assign(cx=70 + 20 * n, score=0.4 + n / 100) for n in range(4)]
    boxes = pd.concat([predictions.boxes, *beside], ignore_index=True)
    thresholds = choose_thresholds(Predictions(predictions.studies, boxes), truth, hit_iou=0.3)
    assert thresholds.box == pytest.approx(0.65)


def test_what_prediction_imports_needs_no_slow_library(tmp_path):
    code = "import sys; from lightning_modules.evaluation import calibration, tables, thresholds; "
    loaded = python("-c", code + "print(*sys.modules)", cwd=tmp_path).stdout.split()
    assert "lightning_modules.evaluation.thresholds" in loaded
    assert not {"torch", "sklearn", "scipy.stats", "scipy.optimize"} & set(loaded)
