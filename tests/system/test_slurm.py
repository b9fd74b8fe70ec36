import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.helpers import environment, quick_overrides

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("sbatch"), reason="needs root, slurm-wlm and munge"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture
def slurm_conf():
    with TemporaryDirectory() as folder:  # a socket's path must be short
        script = [Path(__file__).with_name("slurm.sh"), folder, free_port(), free_port()]
        with subprocess.Popen(
            script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as up:
            first_line = up.stdout.readline()
            assert first_line == "ready\n", first_line + up.stdout.read()
            yield f"{folder}/slurm.conf"


def test_slurm_runs_a_sweep_and_a_requeued_job_finishes(phantoms, tmp_path, slurm_conf):
    out, variables = tmp_path / "my runs", environment(tmp_path, SLURM_CONF=slurm_conf)
    node = ["hydra.launcher.gpus_per_node=null", "hydra.launcher.cpus_per_task=1"]
    settings = ["fold=0,1", "stage2.schedule.steps=120", "trainer.checkpoint_seconds=0.3"]
    arguments = [*quick_overrides(phantoms, out)[1:], *settings, "launcher=slurm", *node]
    sweep = subprocess.Popen(
        [sys.executable, "-m", "experiments.run", *arguments], cwd=tmp_path, env=variables
    )
    try:
        deadline = time.monotonic() + 200
        while not (out / ".fold0.work/latest.ckpt").exists():
            assert sweep.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        subprocess.run(["scontrol", "requeue", "1_0"], env=variables, check=True)
        assert sweep.wait(300) == 0
    finally:
        sweep.kill()
    assert len(list(out.glob("fold*/predictions.csv"))) == 2
    log = (out / "logs/1_0/1_0_0_log.out").read_text()
    assert "Resuming stage2 from step" in log
