import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import mcnemar

from datamodules.errors import InputError
from experiments.benchmarks.made_up_runs import write_made_up_external, write_made_up_run
from experiments.report import report
from experiments.reporting.analysis import Analysis
from experiments.reporting.settings import ReportSettings
from experiments.reporting.study_report import report_runs
from experiments.results.pooling import read_runs
from tests.helpers import command, edit_table, read_text_table


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for name, skill in {"ap_only": 0.2, "full": 3, "=$a_b<i>&": 3}.items():
        write_made_up_run(root / name / "seed_0", 100, skill, seed=0)
    write_made_up_run(root / "full/seed_1", 100, 3, seed=1)
    write_made_up_run(root / "fewer folds", 100, 3, seed=0)
    shutil.rmtree(root / "fewer folds/fold4")
    write_made_up_run(root / "other cohort", 60, 3, seed=0)
    command(report, f"runs={root}", "readers=[Junior,senior]", "wandb.mode=disabled")
    return root


def table(root, name):
    return pd.read_csv(root / f"tables/{name}.csv")


def test_pooled_metrics_and_fold_means_follow_the_prediction_files(reported):
    folds = [pd.read_csv(path) for path in sorted(reported.glob("ap_only/*/fold*/predictions.csv"))]

    def area(rows):
        return roc_auc_score(rows.fractured, rows.p_fracture.fillna(2 - 3 * rows.fractured))

    pooled, row = pd.concat(folds), table(reported, "studies").iloc[0]
    assert (row.system, row.not_assessed) == ("ap_only", pooled.p_fracture.isna().sum())
    assert row.not_assessed > 0
    right, fractured = pooled.decision == pooled.fractured, pooled.fractured == 1
    assert list(row[["patients", "tp", "fn"]]) == [
        50,
        sum(right & fractured),
        sum(~right & fractured),
    ]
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
        report_runs(reported, settings=ReportSettings(reference="x"))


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
    plots = ("roc", "pr", "calibration", "decision", "froc", "flow", "flow_2")
    written = {path.name for path in (reported / "figures").iterdir()}
    assert written == {f"{name}.{suffix}" for name in plots for suffix in ("svg", "pdf")}


def test_tables_hold_no_identifier_and_no_interval_of_zero_width(reported):
    for path in [*reported.glob("tables/*"), reported / "methods.txt"]:
        assert not re.search(r"(?<![\d.])7710\d\d|2031-|S000|\bP\d", path.read_text()), path.name
        if path.suffix == ".csv":
            rows = pd.read_csv(path)
            for low in rows.filter(regex="_low$"):
                assert not (rows[low] >= rows[low.replace("_low", "_high")]).any(), low
    assert {label.split()[0] for label in table(reported, "subgroups").subgroup} == {"age", "cast"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_the_latex_tables_compile(reported, tmp_path):
    tables = "\n\n".join(path.read_text() for path in reported.glob("tables/*.tex"))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([start, tables, r"\end{document}"]))
    arguments = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0 and tables.count("toprule") > 15, done.stdout


def test_a_reader_is_compared_on_the_studies_that_they_called(reported):
    truth = read_text_table(reported / "full/seed_0/fold0/details/truth_images.csv")
    answers = pd.concat(map(pd.read_csv, reported.glob("full/seed_0/fold*/predictions.csv")))
    both = answers.merge(truth[["study", "junior", "senior"]].drop_duplicates())
    rows = table(reported, "readers").query("system == 'full'").set_index("reader")
    assert rows.auc.senior == pytest.approx(roc_auc_score(both.fractured, both.senior.astype(int)))
    assert list(rows.blank) == [sum(both.junior == ""), 0] and rows.blank.junior > 0

    row, both = rows.loc["junior"], both[both.junior != ""]
    broken, theirs = both.fractured == 1, both.junior == "Yes"
    ours = both.decision.fillna(1 - both.fractured) == 1
    assert (row.sensitivity, row.specificity) == pytest.approx(
        (theirs[broken].mean(), 1 - theirs[~broken].mean())
    )
    assert row.kappa == pytest.approx(cohen_kappa_score(ours, theirs))
    assert row.sensitivity_p == pytest.approx(
        mcnemar(pd.crosstab(ours[broken], theirs[broken])).pvalue
    )
    assert row.of_those_found_by_model == sum(broken & ours & ~theirs) > 0
    scores = both.p_fracture.fillna(2 - 3 * both.fractured)
    false_rate, found, _ = roc_curve(broken, scores, drop_intermediate=False)
    assert row.model_sensitivity_at_reader_specificity == pytest.approx(
        found[false_rate <= theirs[~broken].mean() + 1e-9].max()
    )
    between = table(reported, "reader_agreement").set_index("studies").kappa[len(both)]
    assert between == pytest.approx(cohen_kappa_score(theirs, both.senior.astype(int) >= 3))


def test_the_flow_and_the_cohort_table_add_up(reported):
    flow = table(reported, "flow").query("system != 'other cohort'")
    counts = flow.set_index(["step", "of"])["count"]
    assert (counts["Export", "images"], counts["Cohort", "studies"]) == (213, 103)
    assert counts.iloc[-6:].sum() == 100
    row = table(reported, "cohort").query("characteristic == 'studies'").iloc[0]
    assert int(row.fractured) == counts.iloc[-6::2].sum() == 100 - int(row["not fractured"])


def test_a_sheet_adds_readers_and_an_unknown_column_is_named(reported, tmp_path):
    run, sheet = reported / "other cohort", tmp_path / "calls.csv"
    sheet.write_text("Study;Dr X\nS00001;yes\nS00002;no\n")
    (columns,) = Analysis.of(run, ReportSettings(readers=["Dr X"], sheet=sheet)).columns.values()
    assert columns.readers[0].grades.to_dict() == {"S00001": 1, "S00002": 0}
    with pytest.raises(InputError, match=r"readers: .* no column Dr X\. .* junior, senior"):
        Analysis.of(run, ReportSettings(readers=["Dr X"]))


def test_external_tests_are_compared_whatever_the_columns_are_called(tmp_path):
    names = ["decision", "score", "angle", "status", "p_fracture", "kind", "iou", "found", "text"]
    for name, skill in {"fold1": 0, "second": 4}.items():
        write_made_up_external(tmp_path / name, 60, skill, seed=0)
        with edit_table(tmp_path / name / "details/truth_images.csv") as images:
            images[names] = np.where(images.index // 2 % 2, "1", "2")[:, None].repeat(len(names), 1)
    report_runs(tmp_path)
    assert list(table(tmp_path, "paired_tests").verdict) == ["higher AUC, higher accuracy"]
    assert set(names) < set(table(tmp_path, "shortcuts").column)
    assert "were not refitted" in (tmp_path / "methods.txt").read_text()


def test_a_report_keeps_the_users_files_and_removes_its_own_stale_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.reporting.sections.save_plot", lambda *_: "")
    write_made_up_run(run := tmp_path / "run", 30, 2, seed=0)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"did not write: report\.html"):
        report_runs(tmp_path)
    (tmp_path / "report.html").rename(tmp_path / "mine.html")
    report_runs(run)
    own = (run / "report.html").read_text()
    report_runs(tmp_path, settings=ReportSettings(readers=["junior"]))
    assert (tmp_path / "tables/readers.csv").exists()
    (tmp_path / "tables/notes.txt").write_text("mine")
    report_runs(tmp_path)
    assert not (tmp_path / "tables/readers.csv").exists() and not list(tmp_path.rglob("*.zip"))
    assert (tmp_path / "tables/notes.txt").exists() and (run / "report.html").read_text() == own
