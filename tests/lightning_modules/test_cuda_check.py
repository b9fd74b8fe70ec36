"""The start-up check of the CUDA op, with stand-ins for the kernels."""

import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
import torch
from packaging.requirements import Requirement

from lightning_modules import rotated
from lightning_modules.rotated import backends, check_cuda_op, cpu
from tests.helpers import REPOSITORY


@pytest.fixture(autouse=True)
def cuda_12(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor: tensor)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    backends.backend_for.cache_clear()
    yield
    backends.backend_for.cache_clear()


def refuse(*_):
    raise RuntimeError("no kernel image\nis available")


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({}, None),
        ({"box_iou": refuse}, "RuntimeError: no kernel image is available"),
        ({"box_iou": lambda *_: None}, "differ from the CPU's"),
        ({"batched_nms": lambda b, s, _, kept: cpu.batched_nms(b, s, 1.0, kept)}, "differ"),
    ],
)
def test_kernels_serve_only_if_they_match_the_cpu(monkeypatch, caplog, broken, cause):
    kernels = SimpleNamespace(**{"box_iou": cpu.box_iou, "batched_nms": cpu.batched_nms, **broken})
    monkeypatch.setattr(rotated, "gpu", kernels, raising=False)
    assert [check_cuda_op(), check_cuda_op()] == [cause is None] * 2
    if cause:
        (line,) = caplog.messages
        assert cause in line and "'.[cu12]'" in line and "\n" not in line


def test_a_numba_cuda_that_fails_on_import_is_reported(monkeypatch, caplog):
    monkeypatch.delattr(rotated, "gpu", raising=False)
    monkeypatch.setitem(sys.modules, "lightning_modules.rotated.gpu", None)
    assert not check_cuda_op()
    assert "ModuleNotFoundError" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="CUDA is for Linux")
@pytest.mark.parametrize(
    ("cuda", "extras"),
    [("12.8", "dev,cu12"), ("13.0", "dev,cu13"), ("11.8", "dev"), (None, "dev,cu13")],
)
def test_make_installs_what_fits_torchs_cuda(tmp_path, cuda, extras):
    (tmp_path / "torch.py").write_text(f"class version: cuda = {cuda!r}")
    (tmp_path / "pip.py").write_text("import sys; print('pip got', sys.argv[-1])")
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").symlink_to(sys.executable)
    make = ["make", "--silent", "--file", REPOSITORY / "Makefile", "install"]
    done = subprocess.run(make, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == f"pip got .[{extras}]"


def test_no_extra_admits_a_cuda_core_that_refuses_torchs_bindings():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for name, extra in project["optional-dependencies"].items():
        needs = {need.name: need.specifier for need in map(Requirement, extra)}
        assert ("numba-cuda" in needs) == (name != "dev")
        assert name == "dev" or "1.3.1" not in needs["cuda-core"]
