"""Whole commands on a GPU. Plain unittest, as tests.test_gpu is, and with no download.

TEST_ACCELERATOR=cpu rehearses them without one.
"""

import csv
import os
import subprocess
import sys
import time
import unittest
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

ACCELERATOR = os.environ.get("TEST_ACCELERATOR", "cuda")
REHEARSAL = ACCELERATOR == "cpu"
LACKING = [name for name in ("hydra", "albumentations", "wandb", "onnx") if not find_spec(name)]
RECIPES = ("best", "fast", "reference", "paper")
SHORT_FOLD = [
    *("fold=3", "phantom.studies=30", f"trainer.accelerator={ACCELERATOR}"),
    f"localizer={'faster_rcnn' if find_spec('detectron2') else 'one_stage'}",
    *("stage1.weights=random", "stage2.weights=random", "stage2.schedule.batch_size=4"),
    *(f"stage{stage}.schedule.steps={2 if REHEARSAL else 20}" for stage in (1, 2)),
    # An untrained localizer's best guess counts as the bone, and no other guess does.
    "finder=builtin",  # without it, such a guess is refused as out of distribution
    *("stage1.min_score=0.001", "stage1.confident_score=1", "stage1.schedule.learning_rate=1e-6"),
    *(["stage1.long_side=128", "stage2.crop.size=64"] if REHEARSAL else []),
]


@unittest.skipUnless(REHEARSAL or torch.cuda.is_available(), "no GPU")
@unittest.skipIf(LACKING, f"not installed: {LACKING}")
class WholeCommands(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(TemporaryDirectory()))

    def start(self, command, *arguments):
        private = {"XDG_CACHE_HOME": str(self.folder), "PYTHONPATH": str(Path(__file__).parents[1])}
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", f"experiments.{command}", *arguments],
                cwd=self.folder,
                env=os.environ | private,
                stdout=log,
                stderr=log,
            )
        self.addCleanup(process.kill)
        return process

    def finish(self, command, *arguments):
        code, log = self.start(command, *arguments).wait(), (self.folder / "log").read_text()
        self.assertEqual(code, 0, log)
        self.assertNotIn("run on the CPU", log)
        return log

    def probabilities(self, folder):
        with (self.folder / folder / "predictions.csv").open(encoding="utf-8-sig") as file:
            found = [float(row["p_fracture"] or "nan") for row in csv.DictReader(file)]
        self.assertTrue(torch.tensor(found).isfinite().any(), "no study was assessed")
        return torch.tensor(found)

    def test_each_network_recipe_trains_and_predicts_as_the_cpu_does(self):
        for recipe in RECIPES:
            with self.subTest(recipe):
                self.finish("run", f"recipe={recipe}", *SHORT_FOLD, f"out={recipe}")
                (images,) = (self.folder / recipe).glob("phantom-*/images")
                answers = []
                for accelerator in (ACCELERATOR, "cpu"):
                    out = f"{recipe}-{len(answers)}"
                    places = f"model={recipe}/fold3", f"input={images}", f"out={out}"
                    self.finish("predict", *places, f"accelerator={accelerator}")
                    answers.append(self.probabilities(out))
                torch.testing.assert_close(*answers, atol=1e-3, rtol=0, equal_nan=True)

    def test_a_killed_run_resumes_in_mixed_precision(self):
        for precision in ["bf16-mixed"] if REHEARSAL else ["auto", "16-mixed"]:
            with self.subTest(precision):
                saving = ["stage2.schedule.steps=40", "trainer.checkpoint_seconds=0"]
                run = [*SHORT_FOLD, *saving, f"trainer.precision={precision}", f"out={precision}"]
                process = self.start("run", *run)
                while not (self.folder / precision / ".fold3.work/latest.ckpt").exists():
                    self.assertIsNone(process.poll(), (self.folder / "log").read_text())
                    time.sleep(0.05)
                process.kill()
                process.wait()
                self.assertIn("Resuming stage2 from step", self.finish("run", *run))
                self.probabilities(f"{precision}/fold3")

    @unittest.skipUnless(REHEARSAL or torch.cuda.device_count() > 1, "fewer than two GPUs")
    def test_ddp(self):
        self.finish("run", *SHORT_FOLD, "trainer.devices=2", "out=ddp")
        self.probabilities("ddp/fold3")
