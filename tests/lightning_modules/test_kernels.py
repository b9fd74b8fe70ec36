"""What can be known of the CUDA kernels without a GPU."""

from types import SimpleNamespace

import pytest
from numba import float32, float64, int64, uint64

from tests.helpers import python

pytest.importorskip("numba_cuda")


def test_the_simulator_agrees_with_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    done = python("-m", "unittest", "tests.test_gpu.SameAsOnTheCpu", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Ran 4 tests" in done.stderr
    assert "skipped" not in done.stderr


ORDERS, KEPT, COUNTS, MARKS = int64[:, ::1], int64[:, ::1], int64[::1], uint64[:, :, ::1]
SIGNATURES = {
    "pairwise_iou": (float32[:, ::1], float32[:, :], float32[::1, :]),
    "mark": (float32[:, :, ::1], ORDERS, int64, float64, KEPT, COUNTS, MARKS),
    "sweep": (ORDERS, int64, KEPT, COUNTS, MARKS),
}


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)])
@pytest.mark.parametrize("name", SIGNATURES)
def test_each_kernel_compiles(monkeypatch, name, capability):
    from numba import cuda

    from lightning_modules.rotated import kernels

    device = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    ptx, _ = cuda.compile_ptx(getattr(kernels, name).py_func, SIGNATURES[name], cc=capability)
    assert ".target sm_{}{}".format(*capability) in ptx
    assert ".entry" in ptx
