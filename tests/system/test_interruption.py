import signal

import pandas as pd

from tests.helpers import QUICK_STAGE1, TINY_STAGE1, python, quick_overrides

# The command itself, with a SIGKILL at a chosen call of a chosen function.
KILLED_RUN = """
import functools, os, pkgutil, runpy, signal, sys
owner, name, fatal_call, *arguments = sys.argv[1:]
owner, calls = pkgutil.resolve_name(owner), []
original = getattr(owner, name)

@functools.wraps(original)
def dying(*given, **named):
    outcome = original(*given, **named)
    calls.append(None)
    if len(calls) == int(fatal_call):
        if name == "save":
            given[1].truncate(1000)
        os.kill(os.getpid(), signal.SIGKILL)
    return outcome

setattr(owner, name, dying)
sys.argv[1:] = arguments
runpy.run_module("experiments.run", run_name="__main__")
"""
KILLS = [
    ("lightning_modules.stage1.module:BoneModule", "training_step", "8", ""),
    ("torch", "save", "2", "Resuming stage1 from step 7"),
    (
        "lightning_modules.stage2.module:FractureModule",
        "training_step",
        "9",
        "Resuming stage1 from step 8",
    ),
    ("experiments.training.fold", "save_bundle", "1", "Resuming stage2 from step 7"),
]


def arguments(phantoms, out):
    steps = [f"stage{stage}.schedule.steps=20" for stage in (1, 2)]
    plain = [*quick_overrides(phantoms, out), *TINY_STAGE1, *QUICK_STAGE1, *steps]
    return [*plain, "trainer.checkpoint_seconds=0", "wandb.mode=offline"]


def test_a_killed_run_finishes_with_the_predictions_of_an_unbroken_one(phantoms, tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    for folder in (broken, whole):  # each has its own cache, so they share no localizer
        folder.mkdir()
    for *kill, resumed in KILLS:
        done = python("-c", KILLED_RUN, *kill, *arguments(phantoms, "out"), cwd=broken)
        assert done.returncode == -signal.SIGKILL, done.stderr
        assert resumed in done.stdout
        assert not (broken / "out/fold3").exists()
    for folder in (whole, broken):
        done = python("-m", "experiments.run", *arguments(phantoms, "out"), cwd=folder)
        assert done.returncode == 0, done.stderr
    assert "Stage 2:   0%" not in done.stderr

    assert pd.read_csv(whole / "out/fold3/predictions.csv").p_fracture.notna().any()
    for name in ("predictions.csv", "details/test_boxes.csv", "details/curves/metrics.csv"):
        assert (broken / "out/fold3" / name).read_text() == (whole / "out/fold3" / name).read_text()
    assert [run.name[:11] for run in broken.glob("out/wandb/*")] == ["offline-run"]
    assert not list(broken.glob("out/**/*.ckpt"))
