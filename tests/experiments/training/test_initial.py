import logging
from operator import attrgetter

import pytest
import torch

from datamodules.errors import InputError
from lightning_modules.bundle import load_bundle
from tests.helpers import TINY_STAGE1, quick_run


def test_fine_tuning_starts_from_the_bundle_and_guards_the_test_fold(trained, stored, tmp_path):
    old, new = (load_bundle(run / "fold3/model").members[0] for run in (stored / "run", trained))
    for stage in map(attrgetter, ["localizer.detector.detector", "method.reader.committee"]):
        before, after = (dict(stage(member).named_parameters()) for member in (old, new))
        torch.testing.assert_close(after, before, atol=1e-4, rtol=0)
    start = f"init={trained}/fold3"
    with pytest.raises(InputError, match="has learnt from"):
        quick_run(stored / "cohort", tmp_path, start, "fold=1", *TINY_STAGE1, localizer="one_stage")
    with pytest.raises(InputError, match=r"stage2.architecture.context=True"):
        quick_run(stored / "cohort", tmp_path, f"init={stored}/run", "ablation=fusion")


def test_fine_tuning_takes_this_runs_anchors_and_says_what_it_keeps(
    stored, phantoms, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "experiments")
    start, still = stored / "run/fold3/model", "stage2.schedule.learning_rate=1e-7"
    other = "stage2.anchors.angles=[0,45]", "stage2.crop.follow_bones=false"
    quick_run(phantoms, tmp_path, f"init={start}", still, *other)
    old, new = (load_bundle(model).members[0].method for model in (start, tmp_path / "fold3/model"))
    assert (len(old.spec.plan.anchor_angles), new.spec.plan.anchor_angles) == (6, [0, 45])
    assert all(text in caplog.text for text in ("other anchors", "size of 64 px"))
    before, after = (dict(method.reader.committee.named_parameters()) for method in (old, new))
    anew = [name for name in after if after[name].shape != before[name].shape]
    assert len(anew) == 4
    for name in set(after) - set(anew):
        torch.testing.assert_close(after[name], before[name], atol=1e-5, rtol=0)


def test_the_texture_method_is_no_start(stored, phantoms, tmp_path):
    with pytest.raises(InputError, match="fine-tunes networks"):
        quick_run(phantoms, tmp_path, f"init={stored}/texture-0.3.0")
