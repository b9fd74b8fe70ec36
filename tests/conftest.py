import shutil
from dataclasses import replace
from importlib.util import find_spec

import pytest

from datamodules.phantom import write_phantom_cohort
from tests.helpers import REPOSITORY, TINY_STAGE1, edit_table, quick_run


@pytest.fixture(scope="session", autouse=True)
def no_users_cache(tmp_path_factory):
    """For the fixtures that outlast a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test may find another's localizer, or leave links in the user's cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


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
    """A phantom `cohort`, and fold 3 of it on tiny networks by each release.

    They are `run` (by 0.1.0), `run-0.2.0`, `run-0.3.0` (a committee) and `texture-0.3.0`.
    """
    folder = tmp_path_factory.mktemp("stored")
    for release in REPOSITORY.glob("tests/stored/*.zip"):
        shutil.unpack_archive(release, folder)
    return folder


@pytest.fixture(scope="session")
def trained(stored, tmp_path_factory):
    """Folds 2 and 3 of the stored cohort, without a finder. Read-only.

    Their networks work, since they start from stored ones. Those are made to forget that they know
    this cohort, so the metrics are optimistic.
    """
    from lightning_modules.bundle import load_bundle, save_bundle

    start, out = tmp_path_factory.mktemp("start"), tmp_path_factory.mktemp("trained")
    save_bundle(replace(load_bundle(stored / "run/fold3/model"), seen=frozenset()), start)
    keep = [f"stage{stage}.schedule.learning_rate=1e-6" for stage in (1, 2)]
    stage1 = ["long_side=192", "window=96", "min_score=0.3", "confident_score=0.6"]
    keep += ["trainer.precision=32-true", f"init={start}"]
    settings = [*TINY_STAGE1, *keep, *(f"stage1.{setting}" for setting in stage1)]
    for fold in (2, 3):
        quick_run(stored / "cohort", out, f"fold={fold}", *settings, localizer="one_stage")
    return out


@pytest.fixture
def decoded(monkeypatch):
    """The path of each image of a cohort, every time that it is decoded."""
    from datamodules.images import store

    paths, read = [], store.read_image
    monkeypatch.setattr(store, "read_image", lambda path: paths.append(path) or read(path))
    return paths


def pytest_runtest_setup(item):
    if item.get_closest_marker("detectron2") and not find_spec("detectron2"):
        pytest.skip("no Detectron2")
