"""Whole folds on a stand-in for a GPU, which raises on mixed devices."""

from types import SimpleNamespace

import pytest
import torch
from pytorch_lightning.utilities import move_data_to_device

from callbacks.progress import StepProgress
from experiments.training import trainer
from lightning_modules.bundle import load_bundle
from lightning_modules.training.schedule import STEPS_PER_SYNC, Schedule, ScheduledModule
from lightning_modules.training.weights import save_weights
from tests.helpers import TINY_STAGE1, needs_detectron2, quick_run
from tests.stand_in_device import DEVICE, stand_in_device

pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(trainer.Hardware, "device", DEVICE)
    monkeypatch.setattr(ScheduledModule, "log_dict", lambda *_, **__: None)
    with stand_in_device() as waits:
        yield waits


def test_the_stand_in_fails_and_waits_where_a_gpu_would(waits):
    there = torch.ones(3).to(DEVICE)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(3)
    assert (there * 2)[there > 0].sum().item() == 6
    assert len(waits) == 2


@pytest.mark.parametrize(
    ("recipe", "localizer", "more"),
    [
        pytest.param("best", "faster_rcnn", ["finder=builtin"], marks=needs_detectron2),
        ("fast", "wrist", []),
        ("reference", "annotated", []),
        ("paper", "one_stage", [*TINY_STAGE1, "stage2.crop.size=64"]),
    ],
)
def test_a_fold_trains_and_its_bundle_predicts_on_one_device(
    phantoms, tmp_path, monkeypatch, waits, recipe, localizer, more
):
    waits_of_a_step = {}

    def one_step(module, data, hardware, callbacks, weights):
        """What Lightning does, which knows no such device."""
        optimizer = module.to(DEVICE).configure_optimizers()["optimizer"]
        batch = move_data_to_device(next(iter(data.train_dataloader())), DEVICE)
        before = len(waits)
        module.training_step(batch).backward()
        module.configure_gradient_clipping()
        optimizer.step()
        waits_of_a_step[weights.stem] = waits[before:]
        save_weights(module, weights)

    monkeypatch.setattr(trainer, "_train", one_step)
    settings = [f"recipe={recipe}", "stage2.inner_folds=0", *more]
    quick_run(phantoms, tmp_path, *settings, localizer=localizer)
    assert waits_of_a_step["stage2"] == []
    if localizer != "annotated":
        there, here = (load_bundle(tmp_path / "fold3/model", place) for place in (DEVICE, "cpu"))
        files = sorted(phantoms.glob("images/*"))
        studies = zip(files[::2], files[1::2], strict=True)
        study = next(study for study in studies if here.predict(*study).p_fracture is not None)
        expected = here.predict(*study).p_fracture
        waits.clear()
        assert there.predict(*study).p_fracture == pytest.approx(expected, abs=1e-5)
        assert waits


def test_losses_are_read_seldom_and_no_bad_one_is_saved(waits):
    module = ScheduledModule(Schedule(100, 1, "sgd", 1, 0))
    state = SimpleNamespace(global_step=0, is_global_zero=True, max_steps=100)
    (progress := StepProgress("stage2")).on_train_start(state, module)
    for state.global_step in range(1, 2 * STEPS_PER_SYNC + 1):
        loss = module.total_loss({"study": torch.ones(()).to(DEVICE)}, "train", 1)
        progress.on_train_batch_end(state, module, {"loss": loss})
    assert len(waits) == 4
    for saving in (module.on_train_end, lambda: module.on_save_checkpoint({})):
        module.total_loss({"study": torch.tensor(torch.nan).to(DEVICE)}, "train", 1)
        with pytest.raises(FloatingPointError, match="study"):
            saving()


def test_the_cuda_op_is_checked_before_anything_trains(monkeypatch, tmp_path):
    def check():
        raise InterruptedError

    monkeypatch.setattr(trainer.Hardware, "device", "cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(trainer, "check_cuda_op", check)
    module, place = ScheduledModule(Schedule(1, 1, "sgd", 1, 0)), {"folder": tmp_path, "seed": 0}
    with pytest.raises(InterruptedError):
        trainer.fit(module, None, trainer.Hardware(), stage="stage1", tracker=None, **place)
