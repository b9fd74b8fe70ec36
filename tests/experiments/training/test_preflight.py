"""A cohort whose wrists the finder sees, misses or contradicts."""

import logging
from dataclasses import replace

import pytest

from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.images.image import View
from experiments.training.fold_state import load_fold
from experiments.training.preflight import check_job
from lightning_modules.bundle import load_bundle
from tests.helpers import TINY_STAGE1, configure, edit_table, pair, quick_overrides, quick_run
from tests.stubs import CohortFinder


@pytest.fixture
def finder(phantoms, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "experiments")
    return CohortFinder(phantoms).install(monkeypatch)


def settings(data, out, *overrides):
    return configure(*quick_overrides(data, out), "finder=builtin", *overrides)[0]


def paths(phantoms, tmp_path, part):
    return list(load_fold(settings(phantoms, tmp_path / "other"))[1].part(part).path)


@pytest.fixture
def no_bone_boxes(cohort_dir):
    (cohort_dir / "fractures.csv").unlink()
    with edit_table(cohort_dir / "images.csv") as images:
        images.drop(columns=UPRIGHT_COLUMNS, inplace=True)
    return cohort_dir


def test_missing_over_a_tenth_of_the_labelled_bones_stops_the_run(
    finder, phantoms, tmp_path, trainings
):
    missed = paths(phantoms, tmp_path, "train")[:5]  # of 48 known images
    finder.wrists |= {path: [] for path in missed}
    with pytest.raises(InputError, match=r"5 of the 48 (.|\n)*finder=none") as caught:
        quick_run(phantoms, tmp_path, "finder=builtin", localizer="one_stage")
    assert all(path in str(caught.value) for path in missed)
    assert trainings == []


def test_a_missed_bone_still_trains_and_a_missed_test_study_is_not_assessed(
    finder, phantoms, tmp_path, trainings, caplog
):
    training, test = (paths(phantoms, tmp_path, part) for part in ("train", "test"))
    finder.wrists |= {path: [] for path in [*training[:4], *test[:2]]}
    result = quick_run(phantoms, tmp_path, "finder=builtin", *TINY_STAGE1, localizer="one_stage")
    assert all(path in caplog.text for path in training[:4])
    bones, crops = (data.stream.make_sample for _, data in trainings)
    assert len(bones.scaled) == sum(len(study.regions) for study in crops.studies) == len(training)
    first = result.test.studies.iloc[0]
    assert (first.status, first.reason) == (
        "not_assessed",
        "AP: no wrist found; LA: no wrist found",
    )
    assert result.metrics["study"]["studies"] == 6


def test_an_image_that_shows_another_view_is_listed(finder, phantoms, tmp_path, caplog):
    path = paths(phantoms, tmp_path, "train")[0]
    finder.wrists[path] = [replace(finder.wrists[path][0], view=View.LA, view_is_sure=True)]
    check_job(settings(phantoms, tmp_path))
    assert f"{path} is stated as AP, but shows LA" in caplog.text


def test_images_and_diagnoses_are_enough_to_train(
    finder, no_bone_boxes, tmp_path, trainings, caplog
):
    def run():
        return quick_run(no_bone_boxes, tmp_path, "finder=builtin", localizer="one_stage")

    finder.wrists["images/phantom0000-LA.png"] = []
    result = run()
    assert "sees no wrist: images/phantom0000-LA.png" in caplog.text
    assert "localizer=wrist" in caplog.text
    assert set(result.test.studies.status) == {"ok"}
    assert list(result.test.boxes.kind) == ["bone"] * 12
    answer = load_bundle(tmp_path / "fold3/model").predict(*pair(no_bone_boxes, 3))
    assert answer.p_fracture == pytest.approx(result.test.studies.p_fracture[0], abs=1e-6)
    run()
    assert [stage for stage, _ in trainings] == ["stage2"]


def test_without_a_finder_a_training_set_needs_bone_boxes(no_bone_boxes, tmp_path):
    with pytest.raises(InputError, match=r"has no bone box.*localizer=wrist"):
        quick_run(no_bone_boxes, tmp_path, localizer="one_stage")
