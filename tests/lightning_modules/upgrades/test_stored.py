"""What each earlier release stored."""

import shutil

import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.cohort import load_cohort
from experiments.export import export
from experiments.report import report
from experiments.results.folder import read_result, write_result
from lightning_modules.bundle import load_bundle, save_bundle
from lightning_modules.inference.answers import tabulate
from tests.helpers import command, pair

RELEASES = pytest.mark.parametrize("name", ["run", "run-0.2.0", "run-0.3.0", "texture-0.3.0"])


@RELEASES
def test_a_bundle_repeats_its_answers_also_after_it_is_saved_again(stored, tmp_path, name):
    result, cohort = read_result(stored / name / "fold3"), load_cohort(stored / "cohort", 3)
    assert cohort.content_hash == result.metrics["cohort_hash"]
    expected, old = result.test.studies, load_bundle(stored / name / "fold3/model")
    assert (expected.status == "ok").any()
    save_bundle(old, tmp_path)
    for model in (old, load_bundle(tmp_path)):
        again = tabulate(model.assess_cohort(cohort.part("test"), cohort.store)).studies
        assert (model.thresholds, model.seen) == (result.thresholds, old.seen)
        assert list(again.status) == list(expected.status)
        np.testing.assert_allclose(again.p_fracture, expected.p_fracture, atol=1e-4)


@RELEASES
def test_a_bundle_exports(stored, tmp_path, name):
    command(export, f"model={stored / name}", f"out={tmp_path}/new")
    old, new = (load_bundle(folder) for folder in (stored / name / "fold3/model", tmp_path / "new"))
    row = read_result(stored / name / "fold3").test.studies.query("status == 'ok'").iloc[0]
    if old.localizer_kind == "annotated":
        cohort = load_cohort(stored / "cohort", 3)
        [(_, _, answer)] = new.assess_cohort(
            cohort.images[cohort.images.study == row.study], cohort.store
        )
    else:
        answer = new.predict(*pair(stored / "cohort", int(row.study[-4:])))
    assert answer.p_fracture == pytest.approx(row.p_fracture, abs=1e-4)


@RELEASES
def test_a_result_opens_also_after_it_is_written_again(stored, tmp_path, name):
    old = read_result(stored / name / "fold3")
    write_result(old, tmp_path)
    new = read_result(tmp_path)
    assert (new.config, new.metrics) == (old.config, old.metrics)
    pd.testing.assert_series_equal(new.test.studies.p_fracture, old.test.studies.p_fracture)
    pd.testing.assert_frame_equal(new.test.boxes, old.test.boxes)


def test_one_report_takes_the_results_of_all_releases(stored, tmp_path):
    command(
        report,
        f"runs={shutil.copytree(stored, tmp_path / 'runs')}",
        f"out={tmp_path}/report",
        "wandb.mode=disabled",
    )
    aucs = [read_result(fold).metrics["study"]["auc"] for fold in stored.glob("*/fold3")]
    assert len(aucs) == 4
    assert sorted(pd.read_csv(tmp_path / "report/tables/studies.csv").auc) == pytest.approx(
        sorted(aucs)
    )
