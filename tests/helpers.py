"""What imports torch is imported where it is used, so that a light test starts at once."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from hydra import compose, initialize_config_module

from experiments.cli import quote_paths

REPOSITORY = Path(__file__).parents[1]
SHARED = REPOSITORY.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="no ../shared folder")
needs_detectron2 = pytest.mark.detectron2
LOCALIZERS = [pytest.param("faster_rcnn", marks=needs_detectron2), "one_stage"]

TINY = "test_efficientnet"
QUICK_STAGE2 = [
    f"stage2.architecture.backbone={TINY}",
    "stage2.architecture.channels=16",
    "stage2.weights=random",
    "stage2.schedule.steps=3",
    "stage2.schedule.batch_size=4",
]
TINY_STAGE1 = ["localizer=one_stage", f"stage1.backbone={TINY}", "stage1.one_stage_channels=32"]
# An untrained localizer's best guess counts as the bone, and no other guess does.
QUICK_STAGE1 = [
    "stage1.weights=random",
    "stage1.schedule.steps=2",
    "stage1.long_side=128",
    "stage1.wrist_pixels=64",
    "stage1.min_score=0.01",
    "stage1.confident_score=1",
]


def configure(*overrides):
    """The typed settings of `run`, and the plain config that they come from."""
    from experiments.sweeps.plan import plain_config
    from experiments.training.settings import parse_settings

    with initialize_config_module("experiments.conf", version_base="1.3"):
        config = plain_config(compose("run", quote_paths(list(overrides))))
    return parse_settings(config), config


def quick_overrides(data, out, localizer="annotated"):
    """One tiny network, and no finder unless the localizer is the wrist."""
    stage1 = [] if localizer in ("annotated", "wrist") else QUICK_STAGE1
    place = [
        "recipe=fast",
        f"finder={'builtin' if localizer == 'wrist' else 'none'}",
        "fold=3",
        f"data={data}",
        f"out={out}",
        "trainer.accelerator=cpu",
        "wandb.mode=disabled",
    ]
    return [*place, f"localizer={localizer}", *stage1, *QUICK_STAGE2]


def quick_run(data, out, *overrides, localizer="annotated"):
    from experiments.training.fold import run_fold

    return run_fold(configure(*quick_overrides(data, out, localizer), *overrides)[0])


def command(function, *overrides):
    """Run a command's function in this process, with the config that has its name."""
    with initialize_config_module("experiments.conf", version_base="1.3"):
        function(compose(function.__name__, quote_paths(list(overrides))))


def prepared(images, out, *overrides):
    """Run `experiments.prepare`, and return its images.csv."""
    from experiments.prepare import prepare

    command(prepare, f"images={images}", f"out={out}", *overrides)
    return read_text_table(out / "images.csv")


def read_text_table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@contextmanager
def edit_table(path):
    """A row that is set to None is dropped."""
    table = read_text_table(path)
    yield table
    table.dropna(how="all").to_csv(path, index=False)


def environment(cwd, path=REPOSITORY, **more):
    private = {"XDG_CACHE_HOME": cwd / "cache", "XDG_DATA_HOME": cwd / "data", "PYTHONPATH": path}
    return {**os.environ, **{name: str(value) for name, value in (private | more).items()}}


def python(*arguments, cwd, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=environment(cwd, **variables),
        capture_output=True,
        text=True,
    )


def pair(cohort, number=0):
    return [cohort / f"images/phantom{number:04}-{view}.png" for view in ("AP", "LA")]
