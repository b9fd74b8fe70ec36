"""What is done again, and what is not, when a run finds earlier work in its folder."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from datamodules.errors import InputError
from datamodules.storage.versioned import package_version
from experiments.results.folder import read_result
from experiments.results.identity import check_alike, differences
from experiments.training.fold_state import is_finished
from experiments.training.inputs import identified
from tests.helpers import (
    REPOSITORY,
    configure,
    edit_table,
    needs_detectron2,
    quick_overrides,
    quick_run,
)


def test_a_finished_fold_is_replaced_only_on_request(phantoms, cohort_dir, finished_out):
    out = finished_out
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


@pytest.mark.parametrize("name", ["notes.txt", "details/notes.txt", "boxes.coco.json"])
def test_overwrite_keeps_the_users_notes_and_corrections(phantoms, finished_out, trainings, name):
    file = finished_out / "fold3" / name
    file.write_text("mine")
    with pytest.raises(InputError, match=file.name):
        quick_run(phantoms, finished_out, "seed=1", "overwrite=true")
    assert (file.read_text(), trainings) == ("mine", [])
    assert quick_run(phantoms, finished_out).config["seed"] == 0


def test_a_run_decodes_each_image_once_and_later_jobs_none(phantoms, tmp_path, decoded):
    quick_run(phantoms, tmp_path, localizer="one_stage")
    assert Counter(Counter(decoded).values()) == {1: 60}
    decoded.clear()
    assert is_finished(configure(*quick_overrides(phantoms, tmp_path, "one_stage"))[0])
    quick_run(phantoms, tmp_path, localizer="one_stage")
    quick_run(phantoms, tmp_path, "fold=1", "seed=1", "sweep_folder=seed_1")
    assert decoded == []


def test_untested_nothing_depends_on_the_test_labels_and_testing_later_trains_nothing(
    phantoms, plain_run, cohort_dir, tmp_path, trainings
):
    with edit_table(cohort_dir / "images.csv") as images:
        held_out = images[images.fold == "3"]
        images.loc[held_out.index, "fractured"] = "1"
    quick_run(phantoms, tmp_path / "a", "test=false")
    quick_run(cohort_dir, tmp_path / "b", "test=false")
    first, second = (json.loads((tmp_path / f"{n}/fold3/metrics.json").read_text()) for n in "ab")
    for metrics in (first, second):
        del metrics["cohort_hash"], metrics["training"]["seconds"]
    assert first == second
    assert ("auc" in first["validation"], "study" in first) == (True, False)
    for file in filter(Path.is_file, (tmp_path / "a/fold3").rglob("*")):
        assert not any(study.encode() in file.read_bytes() for study in held_out.study), file

    trainings.clear()
    quick_run(phantoms, tmp_path / "a")
    assert trainings == []
    later, at_once = read_result(tmp_path / "a/fold3"), read_result(plain_run / "fold3")
    for part in ("test", "validation"):
        pd.testing.assert_frame_equal(getattr(later, part).studies, getattr(at_once, part).studies)
    assert later.metrics["validation"] == at_once.metrics["validation"]
    assert (tmp_path / "a/fold3/details/curves/metrics.csv").is_file()
    assert "study" not in quick_run(phantoms, tmp_path / "a", "test=false").metrics
    assert read_result(tmp_path / "a/fold3").tested


def write_weights(path, version, _):
    save_file({"weight": torch.tensor(version)}, path)


def write_d2_config(path, version, _):
    base = REPOSITORY / "d2_configs/fast.yaml"
    path.write_text(f"_BASE_: {base}\nMODEL: {{RPN: {{NMS_THRESH: 0.{version}}}}}")


def write_bundle(path, version, stored):
    shutil.rmtree(path, ignore_errors=True)
    shutil.copytree(stored / f"run-0.{version}.0/fold3/model", path)


@pytest.mark.parametrize(
    ("setting", "write"),
    [
        ("init", write_bundle),
        ("stage1.weights", write_weights),
        ("stage2.weights", write_weights),
        pytest.param("stage1.d2_config", write_d2_config, marks=needs_detectron2),
    ],
)
def test_a_file_counts_by_its_contents_and_not_by_its_name(
    plain_run, stored, tmp_path, setting, write
):
    def config(name, version):
        write(tmp_path / name, version, stored)
        localizer = "faster_rcnn" if write is write_d2_config else "one_stage"
        overrides = quick_overrides("data", "out", localizer)
        return identified(configure(*overrides, f"{setting}={tmp_path / name}")[0])

    result = replace(read_result(plain_run / "fold3"), config=config("a.yaml", 2))
    cohort = result.metrics["cohort_hash"]
    assert differences(result, config("b.yaml", 2), cohort) == []
    assert differences(result, config("a.yaml", 3), cohort) == [f"the contents of {setting}"]
    other = replace(result, config={**config("a.yaml", 3), "fold": 1})
    with pytest.raises(InputError, match=f"differ in the contents of {setting}"):
        check_alike([result, other])


def test_a_result_records_its_release_and_an_earlier_one_is_not_taken_for_finished(
    plain_run, stored, tmp_path
):
    assert read_result(plain_run / "fold3").metrics["version"] == package_version()
    out = shutil.copytree(stored / "run-0.3.0", tmp_path / "out")
    with pytest.raises(InputError, match=r"made by release .*0\.3\.0(.|\n)*overwrite=true"):
        quick_run(stored / "cohort", out)
