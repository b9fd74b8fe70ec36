import json
import shutil

import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from experiments.reporting.study_report import report_runs
from experiments.results.folder import read_result
from lightning_modules.bundle import load_bundle
from lightning_modules.inference.answers import tabulate
from tests.helpers import LOCALIZERS, edit_table, quick_run, read_text_table

ANSWERS = ["study", "status", "p_fracture", "decision"]


@pytest.mark.parametrize("localizer", [*LOCALIZERS, "annotated"])
def test_a_fold_writes_its_results_and_a_model_that_repeats_them(phantoms, tmp_path, localizer):
    result = quick_run(phantoms, tmp_path, localizer=localizer)
    folder, cohort = tmp_path / "fold3", load_cohort(phantoms, 3)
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
    again = tabulate(model.assess_cohort(cohort.part("test")[::-1], cohort.pictures))
    np.testing.assert_allclose(again.studies.p_fracture[::-1], predictions.p_fracture, atol=1e-6)
    description = (folder / "model/model.json").read_text()
    assert "/" not in description
    assert "phantom0" not in description
    assert {path.suffix for path in (folder / "model").iterdir()} == {".json", ".safetensors"}


def test_boxes_come_back_in_the_original_pictures_pixels(phantoms, tmp_path, monkeypatch):
    quick_run(phantoms, tmp_path)
    model, cohort = load_bundle(tmp_path / "fold3/model"), load_cohort(phantoms, 3)
    detector = model.members[0].classifier.module
    detect = detector.detections

    def right_half_of_the_crop(outputs, present):
        found = detect(outputs, present)
        boxes = found.boxes.new_tensor([48, 32, 32, 64, 0]).expand_as(found.boxes)
        return found._replace(boxes=boxes)

    monkeypatch.setattr(detector, "detections", right_half_of_the_crop)
    images = cohort.images[:1].assign(bone_x1=50, bone_y1=100, bone_x2=100, bone_y2=120)
    boxes = tabulate(model.assess_cohort(images, cohort.pictures)).boxes.groupby("kind").first()
    np.testing.assert_allclose(
        boxes.loc[:, "cx":"angle"], [[75, 110, 50, 20, 0], [90, 110, 60, 30, -90]], atol=1e-6
    )


@pytest.mark.parametrize("localizer", LOCALIZERS)
def test_the_test_folds_labels_change_no_prediction(phantoms, cohort_dir, tmp_path, localizer):
    with edit_table(cohort_dir / "images.csv") as images:
        held_out = images.fold == "3"
        images.loc[held_out, "fractured"] = images.fractured.map({"0": "1", "1": "0"})
        images.loc[held_out, UPRIGHT_COLUMNS] = "5", "5", "150", "150"
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[fractures.path.isin(images.path[held_out])] = None
        for path in images.path[held_out & (images.fractured == "1")]:
            fractures.loc[fractures.index.max() + 1] = path, "70", "70", "90", "5", "45"
    first = quick_run(phantoms, tmp_path / "first", localizer=localizer)
    second = quick_run(cohort_dir, tmp_path / "second", localizer=localizer)
    assert first.test.studies.p_fracture.notna().any()
    assert first.thresholds == second.thresholds
    models = [load_bundle(tmp_path / name / "fold3/model") for name in ("first", "second")]
    assert models[0].members[0].calibration == models[1].members[0].calibration
    pd.testing.assert_frame_equal(first.test.studies, second.test.studies, check_exact=True)
    pd.testing.assert_frame_equal(first.test.boxes, second.test.boxes, check_exact=True)


@pytest.mark.parametrize("localizer", LOCALIZERS)
def test_the_same_seed_gives_the_same_predictions(phantoms, tmp_path, localizer):
    def answers(out, seed):
        quick_run(phantoms, tmp_path / out, f"seed={seed}", localizer=localizer)
        return [
            (tmp_path / out / "fold3" / name).read_text()
            for name in ("predictions.csv", "details/test_boxes.csv")
        ]

    first = answers("first", 1)
    assert answers("reusing the localizer", 1) == first
    shutil.rmtree(tmp_path / "cache")
    assert answers("from scratch", 1) == first
    assert answers("another seed", 2) != first


def test_a_finished_fold_is_replaced_only_on_request(phantoms, cohort_dir, tmp_path):
    out = tmp_path / "out"
    quick_run(phantoms, out)
    written = (out / "fold3/metrics.json").stat().st_mtime_ns
    quick_run(cohort_dir, out, "trainer.workers=0")
    with pytest.raises(InputError, match="seed: 0 → 1"):
        quick_run(phantoms, out, "seed=1")
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[0, "angle"] = "1"
    with pytest.raises(InputError, match="the cohort's contents"):
        quick_run(cohort_dir, out)
    with pytest.raises(InputError, match="no file"):
        quick_run(phantoms, out, "overwrite=true", "stage2.weights=absent")
    assert (out / "fold3/metrics.json").stat().st_mtime_ns == written
    quick_run(phantoms, out, "seed=1", "overwrite=true")
    assert read_result(out / "fold3").config["seed"] == 1


def test_a_folder_that_is_no_result_is_never_replaced(phantoms, tmp_path):
    (tmp_path / "fold3").mkdir()
    (tmp_path / "fold3/metrics.json").write_text('{"of": "another program"}')
    with pytest.raises(InputError, match="fold3"):
        quick_run(phantoms, tmp_path, "overwrite=true")
    assert [path.name for path in (tmp_path / "fold3").iterdir()] == ["metrics.json"]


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


def test_pooling_repeats_a_folds_figures_and_refuses_mixed_settings(phantoms, tmp_path):
    metrics = quick_run(phantoms, tmp_path).metrics
    report_runs(tmp_path)
    pooled = json.loads((tmp_path / "pooled.json").read_text())
    assert pooled["missing_folds"] == [0, 1, 2, 4]
    for part in ("stage1", "study", "boxes", "true_crops", "subgroups"):
        assert pooled[part] == metrics[part]
    quick_run(phantoms, tmp_path, "fold=1", "seed=1")
    with pytest.raises(InputError, match="differ in seed"):
        report_runs(tmp_path)
