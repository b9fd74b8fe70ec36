import shutil

import pytest

from experiments.training import stage1, stage2
from tests.helpers import quick_run


@pytest.fixture(scope="session")
def plain_run(phantoms, tmp_path_factory):
    """The `out` of a quick run on the labelled bones. Read-only: `finished_out` is a copy."""
    out = tmp_path_factory.mktemp("plain")
    quick_run(phantoms, out)
    return out


@pytest.fixture
def finished_out(plain_run, tmp_path):
    return shutil.copytree(plain_run, tmp_path / "out")


@pytest.fixture
def trainings(monkeypatch):
    """The stage and the data module of every training."""
    seen, fit = [], stage2.fit

    def watched(module, data, *more, **named):
        seen.append((named["stage"], data))
        fit(module, data, *more, **named)

    for stage in (stage1, stage2):
        monkeypatch.setattr(stage, "fit", watched)
    return seen
