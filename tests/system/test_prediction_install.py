"""The install for prediction only, as docs/install.md gives it. It needs a package index."""

import os
import shutil
import subprocess
import sys
import tomllib

import pandas as pd
import pytest

from experiments.export import export
from experiments.predict import predict
from tests.helpers import REPOSITORY, command, quick_run

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
# Neither this checkout nor the tests' own switch for ONNX Runtime's telemetry may help.
PLAIN = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "ORT_DISABLE_TELEMETRY")}
SENDING = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg"]


def call(*arguments, cwd):
    return subprocess.run(arguments, cwd=cwd, env=PLAIN, capture_output=True, text=True)


def succeed(*arguments, cwd):
    done = call(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    source, venv = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("venv")
    for pattern in PROJECT["tool"]["setuptools"]["packages"]["find"]["include"]:
        shutil.copytree(REPOSITORY / pattern.rstrip("*"), source / pattern.rstrip("*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    succeed(sys.executable, "-m", "venv", venv, cwd=source)
    for arguments in (["--upgrade", "pip"], ["--group", "predict"], ["--no-deps", "."]):
        succeed(venv / "bin/pip", "install", *arguments, cwd=source)
    return venv


def test_a_plain_install_has_all_that_prediction_has_and_trains():
    everything = PROJECT["project"]["dependencies"]
    assert set(PROJECT["dependency-groups"]["predict"]) < set(everything)
    assert any(need.startswith("torch>") for need in everything)


def test_it_takes_under_1_gb_and_answers_as_torch_does(venv, stored, tmp_path):
    assert sum(file.lstat().st_size for file in venv.glob("**/*")) < 1e9
    assert not list(venv.glob("lib/*/site-packages/torch"))
    here = [venv / "bin/python", "-m", "experiments.predict", f"input={stored}/cohort/images"]
    texture = ["recipe=texture", "texture.maps=[gradient]"]
    quick_run(stored / "cohort", tmp_path / "texture", *texture, localizer="wrist")
    for run in (stored / "run-0.3.0", tmp_path / "texture"):
        bundle, ours, theirs = (
            tmp_path / f"{run.name}-{part}" for part in ("bundle", "onnx", "torch")
        )
        command(export, f"model={run}", f"out={bundle}")
        command(predict, f"model={run}", here[-1], f"out={theirs}")
        succeed(*here, f"model={bundle}", f"out={ours}", cwd=tmp_path)
        found, expected = (pd.read_csv(out / "predictions.csv") for out in (ours, theirs))
        assert expected.p_fracture.notna().any()
        pd.testing.assert_series_equal(found.p_fracture, expected.p_fracture, atol=1e-3)

    done = call(*here, f"model={stored}/run-0.3.0", "out=refused", cwd=tmp_path)
    assert "needs torch" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("strace"), reason="needs root and strace")
def test_predicting_opens_no_connection(venv, phantoms, tmp_path):
    """In a network namespace of its own, so that not even a failure here could send anything."""
    trace = tmp_path / "trace"
    watched = [*SENDING, f"--output={trace}", venv / "bin/python"]
    to_itself = "import socket as s; a = s.create_server(('127.0.0.1', 0)); "
    succeed(*watched, "-c", to_itself + "s.create_connection(a.getsockname())", cwd=tmp_path)
    assert "AF_INET" in trace.read_text()

    settings = "model=builtin", f"input={phantoms}/images", "out=out"
    succeed("unshare", "--net", *watched, "-m", "experiments.predict", *settings, cwd=tmp_path)
    assert pd.read_csv(tmp_path / "out/predictions.csv").p_fracture.notna().any()
    assert "connect(" not in trace.read_text()
    assert "AF_INET" not in trace.read_text()
