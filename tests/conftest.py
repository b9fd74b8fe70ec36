import shutil

import pytest

from datamodules.phantom import write_phantom_cohort
from tests.helpers import edit_table


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test may find another's localizer, or leave links in the user's cache."""
    monkeypatch.setattr("experiments.train_stage1.user_cache_path", lambda _: tmp_path / "cache")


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
