import shutil

import pytest

from datamodules.phantom import write_phantom_cohort
from tests.helpers import REPOSITORY, TINY_STAGE1, edit_table, quick_run


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test may find another's localizer, or leave links in the user's cache."""
    monkeypatch.setattr("experiments.training.stage1.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """30 small studies with folds given. Read-only: edit `cohort_dir` instead."""
    root = write_phantom_cohort(tmp_path_factory.mktemp("data") / "phantoms", 30, 200)
    with edit_table(root / "images.csv") as images:
        images["fold"] = (images.index // 2 % 5).astype(str)
    return root


@pytest.fixture
def cohort_dir(phantoms, tmp_path):
    return shutil.copytree(phantoms, tmp_path / "cohort")


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A phantom `cohort` and a `run` of fold 3 on tiny networks by 0.1.0, and `run-0.2.0`."""
    folder = tmp_path_factory.mktemp("stored")
    for release in REPOSITORY.glob("tests/stored/*.zip"):
        shutil.unpack_archive(release, folder)
    return folder


@pytest.fixture(scope="session")
def trained(stored, tmp_path_factory):
    """Folds 2 and 3 of a run whose networks work, since they start from the stored ones."""
    out = tmp_path_factory.mktemp("trained")
    keep = [f"stage{stage}.schedule.learning_rate=1e-6" for stage in (1, 2)]
    stage1 = ["long_side=192", "window=96", "min_score=0.3", "confident_score=0.6"]
    keep.append("trainer.precision=32-true")
    settings = [*TINY_STAGE1, *keep, *(f"stage1.{setting}" for setting in stage1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("experiments.training.stage1.user_cache_path", lambda _: out / "cache")
        for fold in (2, 3):
            start = f"init={stored}/run/fold3/model"
            quick_run(
                stored / "cohort", out, f"fold={fold}", start, *settings, localizer="one_stage"
            )
    return out
