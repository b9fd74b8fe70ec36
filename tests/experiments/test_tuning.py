import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from datamodules.errors import InputError
from experiments.benchmarks.made_up_runs import made_up_truth, write_made_up_run
from experiments.reporting.analysis import Analysis
from experiments.reporting.settings import ReportSettings
from experiments.reporting.study_report import report_runs
from experiments.reporting.summary import summary_text
from experiments.results.folder import FoldResult, read_result
from experiments.results.pooling import PooledRun
from experiments.results.tuning import rank_settings, tuned_run
from lightning_modules.evaluation.tables import BOX_COLUMNS, Predictions, Thresholds

TUNED = ReportSettings(tuned=True)


def noise_run(name, truth, rng):
    studies, results = truth.images.drop_duplicates("study"), {}
    for fold in range(5):
        test, validation = (
            Predictions(
                rows[["study"]].assign(status="ok", p_fracture=rng.random(len(rows)), reason=""),
                pd.DataFrame(columns=BOX_COLUMNS),
            )
            for rows in (studies[studies.fold == n] for n in (fold, (fold + 1) % 5))
        )
        metrics = {"fold": fold, "cohort_hash": "", "thresholds": asdict(Thresholds())}
        results[Path(name, str(fold))] = FoldResult({}, metrics, truth, test, validation, test)
    return PooledRun(Path(name), results)


def test_tuning_twenty_settings_on_noise_gives_an_auc_near_a_half():
    truth, rng = made_up_truth(400), np.random.default_rng(0)
    rankings = rank_settings({str(n): noise_run(str(n), truth, rng) for n in range(20)})
    assert np.mean([best.validation["auc"] for best, *_ in rankings.values()]) > 0.6
    assert tuned_run(rankings, Path()).estimates["auc"].value == pytest.approx(0.5, abs=0.06)


@pytest.fixture(scope="module")
def untested(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep")
    for name, skill in {"poor": -2, "good": 4}.items():
        write_made_up_run(root / name, 60, skill, seed=0, tested=False)
    return root


def test_untested_folds_give_validation_tables_only(untested, tmp_path):
    report_runs(untested, tmp_path, TUNED)
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == {"validation", "tuning"}
    assert set(pd.read_csv(tmp_path / "tables/tuning.csv").chosen) == {"good"}
    result = read_result(untested / "good/fold0")
    text = summary_text(result.metrics, result.config)
    assert "Validation" in text and "Stage 1" not in text and "test=false" in text


def test_a_tested_setting_never_stands_in_for_an_untested_winner(untested, tmp_path):
    shutil.copytree(untested / "good", tmp_path / "good")
    write_made_up_run(tmp_path / "poor", 60, -2, seed=0)
    analysis = Analysis.of(tmp_path, TUNED)
    assert list(analysis.runs) == ["poor"]
    assert "Chosen, and not tested yet: good (fold 0)" in analysis.caveats()[-1]
    with pytest.raises(InputError, match="two or more settings"):
        Analysis.of(tmp_path / "poor", TUNED).answer()
