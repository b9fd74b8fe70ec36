"""What a GPU gets by default, on a CPU: loader workers, W&B, mixed precision and DDP."""

import pandas as pd
import pytest

from tests.helpers import TINY_STAGE1, needs_detectron2, python, quick_overrides

LIMITED_RUN = """
import multiprocessing, resource, sys
from experiments.run import main
multiprocessing.set_start_method(sys.argv[1])
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
main(sys.argv[2:])
"""
# It has more tensors than a process may have descriptors, as ResNet-152 has, and few weights.
MANY_TENSORS = """
from torch import nn
from lightning_modules.networks.backbone import Backbone

class ManyTensors(Backbone):
    def __init__(self, levels):
        super().__init__(levels)
        self.channels = [8] * levels
        self.stages = nn.ModuleList(nn.Conv2d(1, 8, 8 << n, 8 << n) for n in range(levels))
        self.idle = nn.ModuleList(nn.Linear(1, 1) for _ in range(600))

    def forward(self, grey):
        return [stage(grey) for stage in self.stages]
"""


@needs_detectron2
def test_the_command_runs_with_all_of_them_together(phantoms, tmp_path):
    plain = quick_overrides(phantoms, "out", "faster_rcnn")
    defaults = ["recipe=best", "finder=builtin", "stage2.inner_folds=2"]
    as_on_a_gpu = ["trainer.workers=2", "trainer.precision=bf16-mixed", "wandb.mode=offline"]
    done = python("-m", "experiments.run", *plain, *defaults, *as_on_a_gpu, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "W&B failed" not in done.stdout + done.stderr
    assert (tmp_path / "out/fold3/report.html").is_file()
    assert len(list(tmp_path.glob("out/wandb/offline-run-*"))) == 1


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_ddp_with_workers_and_1024_descriptors_tests_each_study_once(
    phantoms, tmp_path, start_method
):
    (tmp_path / "own.py").write_text(MANY_TENSORS)
    settings = [
        *quick_overrides(phantoms, "out", "one_stage"),
        *TINY_STAGE1,
        *("trainer.devices=2", "trainer.workers=1", "wandb.mode=offline"),
        "stage2.architecture.backbone=own.ManyTensors",
    ]
    done = python(
        "-c", LIMITED_RUN, start_method, "-m", *settings, cwd=tmp_path, GLOO_SOCKET_IFNAME="lo"
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Fold 3, recipe") == 1
    tested = pd.read_csv(tmp_path / "out/fold3/predictions.csv").study
    assert list(tested) == list(pd.read_csv(phantoms / "images.csv").query("fold == 3").study[::2])
