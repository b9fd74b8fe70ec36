import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from datamodules.errors import InputError
from experiments.benchmarks.made_up_runs import write_made_up_run
from experiments.reporting.study_report import report_runs
from experiments.results.pooling import read_runs


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for name, skill in {"ap_only": 0.2, "full": 3, "=$a_b<i>&": 3}.items():
        write_made_up_run(root / name / "seed_0", 100, skill, seed=0)
    write_made_up_run(root / "full/seed_1", 100, 3, seed=1)
    write_made_up_run(root / "fewer folds", 100, 3, seed=0)
    shutil.rmtree(root / "fewer folds/fold4")
    write_made_up_run(root / "other cohort", 60, 3, seed=0)
    report_runs(root)
    return root


def table(root, name):
    return pd.read_csv(root / f"tables/{name}.csv")


def test_pooled_figures_and_fold_means_follow_the_prediction_files(reported):
    folds = [pd.read_csv(path) for path in sorted(reported.glob("ap_only/*/fold*/predictions.csv"))]

    def area(rows):
        return roc_auc_score(rows.fractured, rows.p_fracture.fillna(2 - 3 * rows.fractured))

    pooled, row = pd.concat(folds), table(reported, "studies").iloc[0]
    assert (row.system, row.not_assessed) == ("ap_only", pooled.p_fracture.isna().sum())
    assert row.not_assessed > 0
    assert row.auc_low < row.auc == pytest.approx(area(pooled))
    assert row.accuracy == pytest.approx(np.mean(pooled.decision == pooled.fractured))
    means = table(reported, "studies_by_fold").iloc[0]
    areas = pd.Series(map(area, folds))
    assert (means.auc, means.auc_sd) == pytest.approx((areas.mean(), areas.std()))
    assert list(table(reported, "seeds")[["system", "seeds"]].iloc[0]) == ["full", "0 1"]


def test_a_column_alone_is_scored_as_a_predictor(reported):
    truth = pd.read_csv(reported / "ap_only/seed_0/fold0/details/truth_images.csv")
    row = table(reported, "shortcuts").query("column == 'cast'").iloc[0]
    assert row.auc == pytest.approx(roc_auc_score(truth.fractured, truth.cast))


def test_paired_tests_say_what_is_noise_and_refuse_other_cohorts_or_folds(reported):
    tests = table(reported, "paired_tests")
    assert list(tests.verdict) == ["higher AUC, higher accuracy"] * 2 + ["within noise"]
    page = (reported / "report.html").read_text()
    assert "fewer folds against full: their folds differ" in page
    assert "other cohort against full: their cohorts differ" in page
    assert "fewer folds: Folds that are not finished, and left out: 4." in page
    with pytest.raises(InputError, match="reference=x is none of"):
        report_runs(reported, reference="x")


def test_error_ratios_follow_the_systems_own_tables(reported):
    studies = table(reported, "studies").set_index("system")
    ours, theirs = studies.loc["full"], studies.loc["ap_only"]
    row = table(reported, "error_ratios").query("system == 'full' and against == 'ap_only'").iloc[0]
    assert row["AUC shortfall"] == pytest.approx((1 - ours.auc) / (1 - theirs.auc))
    assert row["wrong decisions"] == pytest.approx((1 - ours.accuracy) / (1 - theirs.accuracy))
    assert row.brier_low < row.brier == pytest.approx(ours.brier / theirs.brier)
    recall = table(reported, "boxes_ranked").set_index("system").iloc[:, 1]
    assert row["boxes missed"] == pytest.approx((1 - recall.full) / (1 - recall.ap_only))
    froc = read_runs(reported / "ap_only")[0].froc
    assert recall.ap_only == pytest.approx(froc.recall[froc.false_boxes <= 0.25].max())


def test_the_page_stands_alone_and_names_stay_text(reported):
    page = (reported / "report.html").read_text()
    assert not re.search(r'<script|<i>|src="(?!data:)|https?:', page)
    assert "'=$a_b<i>&" in list(table(reported, "studies").system)
    assert r"=\$a\_b\textless{}i\textgreater{}\&" in (reported / "tables/studies.tex").read_text()
    figures = {path.name for path in (reported / "figures").iterdir()}
    assert figures == {
        f"{n}.{e}" for n in ("roc", "pr", "calibration", "froc") for e in ("svg", "pdf")
    }
