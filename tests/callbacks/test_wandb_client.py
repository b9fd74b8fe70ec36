"""W&B's real client, against a stand-in server on loopback."""

import json
import signal

import pytest

from tests.helpers import python
from tests.wandb_server import wandb_server

RUN = """
import os, signal, sys
from pathlib import Path
from callbacks.tracking import Tracker, Tracking

def attempt(mode, run_id, steps, killed=False):
    with Tracker().running(Tracking(mode, entity="team"), Path("out"), id=run_id) as tracker:
        tracker.log_curve("stage2", [{"step": step, "loss": 1 / step} for step in steps])
        if killed:
            os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def server():
    with wandb_server() as server:
        yield server


@pytest.fixture
def client(server, tmp_path):
    variables = {f"WANDB_{kind}_DIR": tmp_path / "wandb" for kind in ("DATA", "CACHE", "CONFIG")}
    variables |= {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40, "HOME": tmp_path}
    return lambda *arguments: python(
        *arguments, cwd=tmp_path, WANDB_ERROR_REPORTING="false", **variables
    )


def steps(server, run):
    return [row["stage2/step"] for row in server.history(run)]


def test_an_online_resume_logs_each_row_once(server, client):
    done = client("-c", RUN + "attempt('online', 'a', [1, 2]); attempt('online', 'a', [1, 2, 3])")
    assert done.returncode == 0, done.stderr
    assert steps(server, "a") == [1, 2, 3]


def test_a_job_that_is_killed_early_leaves_the_sweep_fit_to_sync(server, client, tmp_path):
    attempts = ["'a', [1]", "'a', [1, 2]", "'b', [1], killed=True"]
    done = client("-c", RUN + "\n".join(f"attempt('offline', {given})" for given in attempts))
    assert done.returncode == -signal.SIGKILL, done.stderr
    runs = list(tmp_path.glob("out/wandb/offline-run-*"))
    assert [run.name[-2:] for run in runs] == ["-a"]
    done = client("-m", "wandb", "sync", *runs)
    assert done.returncode == 0, done.stderr
    assert steps(server, "a") == [1, 2]


def test_a_forked_worker_cannot_reach_the_run(client, tmp_path):
    (tmp_path / "xgboost.py").touch()  # a library whose first import W&B reports
    worker = """
import multiprocessing, pickle

def work():
    import xgboost
    tracker.log({"loss": 1})

with Tracker().running(Tracking("offline"), Path("out")) as tracker:
    pickle.loads(pickle.dumps(tracker)).log({"loss": 1})
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
sys.exit(process.exitcode)
"""
    done = client("-c", RUN + worker)
    assert done.returncode == 0, done.stderr
    assert "W&B failed" not in done.stderr


def test_the_dashboard_is_one_view_of_every_group_with_its_spread(server, client):
    for _ in range(2):
        done = client("-m", "experiments.dashboard", "wandb.mode=online", "wandb.entity=team")
        assert done.returncode == 0, done.stderr
    (view,) = server.views.values()
    section = json.loads(view["spec"])["section"]
    assert section["workspaceSettings"]["linePlot"]["maxRuns"] == 100
    assert section["runSets"][0]["grouping"] == [{"section": "run", "name": "group"}]
    panels = [p["config"] for s in section["panelBankConfig"]["sections"] for p in s["panels"]]
    assert {(p["groupAgg"], p["groupArea"], p["limit"]) for p in panels} == {
        ("mean", "stddev", 100)
    }
