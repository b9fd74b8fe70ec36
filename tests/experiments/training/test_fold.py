import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.images.image import View
from datamodules.images.radiograph import read_image
from datamodules.phantom import write_phantom_cohort
from experiments.reporting.study_report import report_runs
from experiments.results.folder import read_result
from lightning_modules.bundle import load_bundle
from lightning_modules.inference.answers import tabulate
from tests.helpers import LOCALIZERS, TINY_STAGE1, edit_table, quick_run, read_text_table
from tests.stubs import CohortFinder

ANSWERS = ["study", "status", "p_fracture", "decision"]


@pytest.fixture(scope="module", autouse=True)
def finder(phantoms):
    with pytest.MonkeyPatch.context() as patch:
        yield CohortFinder(phantoms).install(patch)


def run_with(localizer, data, out, *overrides):
    """Without a finder, an untrained localizer's bones would all be out of distribution."""
    tiny = TINY_STAGE1 if localizer == "one_stage" else []
    quick_run(data, out, "finder=builtin", *tiny, *overrides, localizer=localizer)


@pytest.fixture(scope="module")
def first_run(phantoms, plain_run, tmp_path_factory):
    """Gives the `out` of a quick run with that localizer."""

    @cache
    def run(localizer):
        out = tmp_path_factory.mktemp(localizer)
        with pytest.MonkeyPatch.context() as patch:  # so that no test reuses its localizer
            patch.setenv("XDG_CACHE_HOME", str(out / "links"))
            run_with(localizer, phantoms, out)
        return out

    return lambda localizer: plain_run if localizer == "annotated" else run(localizer)


@pytest.mark.parametrize("localizer", [*LOCALIZERS, "annotated"])
def test_a_fold_writes_its_results_and_a_model_that_repeats_them(phantoms, first_run, localizer):
    folder, cohort = first_run(localizer) / "fold3", load_cohort(phantoms, 3)
    result = read_result(folder)
    predictions, boxes = pd.read_csv(folder / "predictions.csv"), pd.read_csv(folder / "boxes.csv")
    assert list(predictions) == [*ANSWERS, "fractured", "reason"]
    assert list(predictions.study) == list(cohort.part("test").study.unique())
    assert predictions.p_fracture.notna().any()
    assert " ".join(boxes) == "study view path kind cx cy w h angle score"
    assert boxes.eval("w >= h and -90 <= angle < 90").all()
    assert (boxes.score[boxes.kind == "fracture"] >= result.thresholds.box).all()
    metrics = json.loads((folder / "metrics.json").read_text())
    assert {"accuracy", "sensitivity", "specificity", "precision", "f1", "auc"} <= set(
        metrics["study"]
    )
    page = (folder / "report.html").read_text()
    assert all(text in page for text in ["SYNTHETIC", *predictions.study])

    model = load_bundle(folder / "model")
    assert model.thresholds == result.thresholds
    again = tabulate(model.assess_cohort(cohort.part("test")[::-1], cohort.store))
    np.testing.assert_allclose(again.studies.p_fracture[::-1], predictions.p_fracture, atol=1e-6)
    description = (folder / "model/model.json").read_text()
    assert "/" not in description
    assert "phantom0" not in description
    files = [path for path in (folder / "model").iterdir() if path.name != "finder.onnx"]
    assert {path.suffix for path in files} == {".json", ".safetensors"}


@pytest.mark.parametrize("localizer", LOCALIZERS)
def test_the_test_folds_labels_change_no_prediction(first_run, cohort_dir, tmp_path, localizer):
    with edit_table(cohort_dir / "images.csv") as images:
        held_out = images.fold == "3"
        images.loc[held_out, "fractured"] = images.fractured.map({"0": "1", "1": "0"})
        images.loc[held_out, UPRIGHT_COLUMNS] = "5", "5", "150", "150"
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[fractures.path.isin(images.path[held_out])] = None
        for path in images.path[held_out & (images.fractured == "1")]:
            fractures.loc[fractures.index.max() + 1] = path, "70", "70", "90", "5", "45"
    run_with(localizer, cohort_dir, tmp_path / "second")
    folders = [first_run(localizer) / "fold3", tmp_path / "second/fold3"]
    first, second = map(read_result, folders)
    assert first.test.studies.p_fracture.notna().any()
    assert first.thresholds == second.thresholds
    models = [load_bundle(folder / "model") for folder in folders]
    assert models[0].members[0].calibration == models[1].members[0].calibration
    answers = (result.test.studies[ANSWERS] for result in (first, second))
    pd.testing.assert_frame_equal(*answers, check_exact=True)
    pd.testing.assert_frame_equal(first.test.boxes, second.test.boxes, check_exact=True)


def test_the_seed_alone_decides_the_predictions(phantoms, first_run, tmp_path):
    """That training from scratch repeats itself is shown by the test above."""

    def answers(out):
        names = "predictions.csv", "details/test_boxes.csv"
        return [(out / "fold3" / name).read_text() for name in names]

    localizer = "one_stage"
    first = first_run(localizer)
    shutil.copytree(first / "localizers", tmp_path / "localizers")
    run_with(localizer, phantoms, tmp_path)
    assert answers(tmp_path) == answers(first)
    run_with(localizer, phantoms, tmp_path, "seed=2", "overwrite=true")
    assert answers(tmp_path) != answers(first)


def test_a_cohort_labelled_in_part_runs_and_names_stay_text(cohort_dir, tmp_path):
    (cohort_dir / "fractures.csv").unlink()
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[[6, 7], "study"] = "=1+1"
        images.loc[[16, 17], "study"] = "<b>x</b>"
        images.loc[[26, 27], "study"] = "00123"
        images.loc[[0, 16, 17, 26], UPRIGHT_COLUMNS] = ""
        images.loc[[3, 7]] = None
    result = quick_run(cohort_dir, tmp_path / "out")
    folder = tmp_path / "out/fold3"
    table = read_text_table(folder / "predictions.csv").set_index("study")
    assert list(table.status[["'=1+1", "00123", "<b>x</b>"]]) == [
        "single_view",
        "single_view",
        "not_assessed",
    ]
    assert list(table.loc["<b>x</b>", ["p_fracture", "decision"]]) == ["", ""]
    assert (
        result.metrics["study"]["studies"],
        result.metrics["study_assessed_only"]["studies"],
    ) == (6, 5)
    assert set(result.test.boxes.kind) == {"bone"}
    assert "<b>x</b>" not in (folder / "report.html").read_text()
    assert list(read_result(folder).test.studies.study) == list(result.test.studies.study)


def test_one_view_alone_is_a_complete_study_in_its_ablation(phantoms, tmp_path):
    result = quick_run(phantoms, tmp_path, "stage2.views=[LA]", "stage2.architecture.fusion=false")
    assert set(result.test.studies.status) == {"ok"}
    assert set(result.test.boxes.query("kind == 'fracture'").view) == {"LA"}


def test_no_column_name_harms_a_result(plain_run, cohort_dir, tmp_path):
    names = ["decision", "score", "angle", "cx", "p_fracture", "status", "reason", "kind"]
    names += ["index", "inner", "size", "width"]
    with edit_table(cohort_dir / "images.csv") as images:
        for name in names:
            images[name] = images.side.map({"L": "cast", "R": "none"})
    quick_run(cohort_dir, tmp_path / "out")
    result = read_result(tmp_path / "out/fold3")
    pd.testing.assert_frame_equal(
        result.test.studies, read_result(plain_run / "fold3").test.studies
    )
    assert set(result.truth.images[names].stack()) == {"cast", "none"}
    report_runs(tmp_path / "out")
    assert json.loads((tmp_path / "out/pooled.json").read_text())["study"]["studies"] == 6


def test_four_views_and_repeats_train_and_their_order_changes_no_answer(tmp_path, monkeypatch):
    root = write_phantom_cohort(tmp_path / "cohort", 15, 200, views=4)
    with edit_table(root / "images.csv") as images:
        images["view"] = images.view.replace("SCAPHOID", "AP")
    CohortFinder(root).install(monkeypatch)
    head = "stage2.architecture.head=any_view", "stage2.mirror=true"
    result = quick_run(root, tmp_path, "finder=builtin", *head, *TINY_STAGE1, localizer="one_stage")
    assert set(result.test.studies.status) == {"ok"}
    assert set(result.metrics["boxes"]) >= {"AP", "LA", "OBL"}
    bones = result.test.boxes.query("kind == 'bone'")
    assert sorted(bones.path) == sorted(load_cohort(root, 3).part("test").path)

    model, study = load_bundle(tmp_path / "fold3/model"), result.test.studies.iloc[0]
    rows = bones[bones.study == study.study]
    images = [read_image(root / row.path, View(row.view)) for row in rows.itertuples()]
    assert model.assess(images).p_fracture == study.p_fracture
    # An untrained network's answers lie so close that their calibration magnifies rounding.
    model = replace(model, members=[replace(model.members[0], calibration=None)])
    forwards, backwards = model.assess(images), model.assess(images[::-1])
    assert backwards.p_fracture == pytest.approx(forwards.p_fracture, abs=1e-5)
    for one, other in zip(forwards.images, backwards.images[::-1], strict=True):
        np.testing.assert_allclose(one.heat_map.values, other.heat_map.values, atol=1e-5)
    untrained = model.assess([*images[1:], replace(images[0], view=View.SCAPHOID)])
    assert "not trained on SCAPHOID" in untrained.reason
    assert untrained.p_fracture == model.assess(images[1:]).p_fracture


def test_pooling_repeats_a_folds_metrics_and_refuses_mixed_settings(phantoms, finished_out):
    metrics = read_result(finished_out / "fold3").metrics
    report_runs(finished_out)
    pooled = json.loads((finished_out / "pooled.json").read_text())
    assert pooled["missing_folds"] == [0, 1, 2, 4]
    for part in ("stage1", "study", "boxes", "true_crops", "subgroups"):
        assert pooled[part] == metrics[part]
    quick_run(phantoms, finished_out, "fold=1", "seed=1")
    with pytest.raises(InputError, match="differ in seed"):
        report_runs(finished_out)
