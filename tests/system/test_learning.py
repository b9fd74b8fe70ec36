import pytest

from lightning_modules.stage1.familiarity import Familiarity
from tests.helpers import LOCALIZERS, quick_run


@pytest.mark.parametrize("localizer", LOCALIZERS)
def test_a_short_training_finds_phantom_scaphoids(phantoms, tmp_path, localizer, monkeypatch):
    # A crop that the out-of-distribution check refuses has no bone row, although stage 1 found it.
    monkeypatch.setattr(Familiarity, "accepts", lambda *_: True)
    learning = [
        "stage1.schedule.steps=150",
        "stage1.window=96",
        "stage1.augmentation={rotation:0,vertical_flip:0,transpose:0}",
        "stage1.schedule.learning_rate=1e-3",
        "stage1.long_side=192",
    ]
    result = quick_run(phantoms, tmp_path, *learning, localizer=localizer)
    assert result.metrics["stage1"]["both"]["recall"] >= 0.75
