import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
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


def wait_for(condition, sweep):
    deadline = time.monotonic() + 400
    while not condition():
        assert sweep.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)


def test_a_sweep_follows_every_job_and_queues_none_twice(phantoms, tmp_path, slurm_conf):
    """Job 1_0 is cancelled while 1_1 runs. A second command joins, and 1_1 is requeued."""
    out, variables = tmp_path / "my runs", environment(tmp_path, SLURM_CONF=slurm_conf)
    node = ["hydra.launcher.gpus_per_node=null", "hydra.launcher.cpus_per_task=1"]
    settings = ["fold=0,1", "stage2.schedule.steps=60", "trainer.checkpoint_seconds=0"]
    arguments = [*quick_overrides(phantoms, out)[1:], *settings, "launcher=slurm", *node]
    command = [sys.executable, "-m", "experiments.run", *arguments]
    logs = [tmp_path / "first.log", tmp_path / "second.log"]

    def slurm(*command):
        return subprocess.check_output(command, env=variables, text=True)

    with ExitStack() as stack:

        def start(log):
            output = stack.enter_context(log.open("w"))
            sweep = subprocess.Popen(
                command, cwd=tmp_path, env=variables, stdout=output, stderr=output
            )
            stack.callback(sweep.kill)
            return sweep

        first = start(logs[0])
        wait_for((out / "logs/1_0/1_0_0_log.out").exists, first)
        slurm("scancel", "1_0")
        wait_for((out / ".fold1.work/latest.ckpt").exists, first)
        slurm("scontrol", "requeuehold", "1_1")
        wait_for(lambda: "fold0: Slurm job 1_0: CANCELLED" in logs[0].read_text(), first)
        second = start(logs[1])
        wait_for(lambda: "1 to submit, 1 queued already" in logs[1].read_text(), second)
        assert first.poll() is None
        slurm("scontrol", "release", "1_1")
        assert (first.wait(400), second.wait(400)) == (1, 0), logs[1].read_text()

    assert re.search(r"1 of 2 jobs failed.*\n  fold0: .*CANCELLED\)\n$", logs[0].read_text())
    states = slurm("squeue", "--array", "--states=all", "--noheader", "--format=%T").split()
    assert sorted(states) == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert len(list(out.glob("fold*/predictions.csv"))) == 2
    assert "Resuming stage2 from step" in (out / "logs/1_1/1_1_0_log.out").read_text()
