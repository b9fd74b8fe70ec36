import json
import re

import pytest
import wandb

from callbacks.tracking import Tracking
from experiments.dashboard import PANELS, build_dashboard
from experiments.reporting.study_report import report_runs
from tests.helpers import TINY_STAGE1, quick_run


@pytest.fixture(autouse=True)
def private_wandb(tmp_path, monkeypatch):
    for kind in ("DATA", "CACHE", "CONFIG"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "wandb"))
    yield
    wandb.teardown()


def contents(run):
    """All that `wandb sync` would read."""
    files = [*run.glob("*.wandb"), *run.glob("files/**/*.*")]
    return b"".join(file.read_bytes() for file in files)


def test_offline_runs_hold_the_metrics_and_nothing_that_names_a_patient(phantoms, tmp_path):
    out = tmp_path / "secret-cohort"
    settings = [*TINY_STAGE1, "wandb.mode=offline", "ablation=fusion"]
    results = [
        quick_run(phantoms, out, *settings, f"fold={f}", localizer="one_stage") for f in (3, 4)
    ]
    report_runs(out, tracking=Tracking("offline"))
    runs = list(map(contents, sorted(out.glob("wandb/offline-run-*"))))
    (summary,), folds = (
        [run for run in runs if (b"comparison" in run) == s] for s in (True, False)
    )
    assert len(folds) == 2
    assert b"auc_low" in summary

    charted = [
        [m] if isinstance(m, str) else m for panels in PANELS.values() for m in panels.values()
    ]
    for result in results:
        (run,) = [run for run in folds if f"fusion fold{result.fold} seed0".encode() in run]
        assert json.dumps(result.metrics["study"]["brier"]).encode() in run
        assert b"stage2.schedule.steps" in run
        missing = [name for names in charted for name in names if name.encode() not in run]
        assert all(re.match("test/boxes/(OBL|SCAPHOID)", name) for name in missing)
    secrets = ["phantom00", "images/", "secret-cohort", str(phantoms), "image-file"]
    for run in runs:
        assert not [text for text in secrets if text.encode() in run]


def test_an_untested_fold_logs_its_validation_and_nothing_of_the_test(phantoms, tmp_path):
    quick_run(phantoms, tmp_path / "out", "wandb.mode=offline", "wandb.pictures=true", "test=false")
    (run,) = map(contents, tmp_path.glob("out/wandb/offline-run-*"))
    assert b"validation/accuracy" in run
    assert not [name for name in (b"test/", b"roc/", b"worst/") if name in run]


def test_overlays_go_to_wandb_on_request_without_names(phantoms, tmp_path):
    quick_run(phantoms, tmp_path / "out", "wandb.mode=offline", "wandb.pictures=true")
    (run,) = tmp_path.glob("out/wandb/offline-run-*")
    assert len(list(run.glob("files/**/*.png"))) == 6
    assert b"phantom00" not in contents(run)


@pytest.mark.parametrize("failing", ["init", "log", "finish"])
def test_a_failure_of_wandb_costs_no_result(phantoms, tmp_path, monkeypatch, caplog, failing):
    modes = []

    class Failing:
        def __getattr__(self, name):
            def call(*_, **named):
                modes.extend([named["mode"]] if name == "init" else [])
                if name == failing:
                    raise ConnectionError("no route")
                return self

            return call

        summary = property(lambda _: {})

    monkeypatch.setattr(wandb, "init", Failing().init)
    quick_run(phantoms, tmp_path, "wandb.mode=online")
    assert (tmp_path / "fold3/predictions.csv").exists()
    assert "W&B failed (no route)" in caplog.text
    assert modes == ["online", "offline"][: 1 + (failing == "init")]


def test_the_dashboard_builds_without_a_server():
    sections = build_dashboard("team", "project").sections
    assert {section.name: len(section.panels) for section in sections} == {
        name: len(panels) for name, panels in PANELS.items()
    }
