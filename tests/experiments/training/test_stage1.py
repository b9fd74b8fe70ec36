import pytest
import timm
import torch
from safetensors.torch import save_file

from callbacks.tracking import Tracker
from datamodules.errors import InputError
from experiments.training import stage1 as train_stage1
from experiments.training.fold_state import load_fold
from experiments.training.initial import starting_point
from experiments.training.stage1 import obtain_localizer
from lightning_modules.training import pretrained
from lightning_modules.training.weights import save_weights
from tests.helpers import TINY, TINY_STAGE1, configure, edit_table, quick_overrides, quick_run


def test_a_localizer_is_reused_for_the_same_cohort_fold_and_settings_only(
    phantoms, cohort_dir, tmp_path, monkeypatch
):
    trained = []

    def fit(module, *_, folder, **__):
        trained.append(folder)
        folder.mkdir(exist_ok=True)
        save_weights(module, folder / "stage1.safetensors")

    monkeypatch.setattr(train_stage1, "fit", fit)
    monkeypatch.setattr(train_stage1, "_fit_familiarity", lambda *_: None)

    def trains(*overrides, data=phantoms, out="first"):
        before = len(trained)
        settings, _ = configure(
            *quick_overrides(data, tmp_path / out, "one_stage"), *TINY_STAGE1, *overrides
        )
        settings, cohort = load_fold(settings)
        obtain_localizer(settings, cohort, starting_point(settings, cohort), Tracker())
        return len(trained) > before

    assert trains()
    assert not trains("seed=5", "stage2.architecture.fusion=false")
    assert not trains("stage1.min_score=0.5", "stage1.confident_score=0.7", "sensitivity=0.9")
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures["angle"] = "1"
    assert not trains(data=cohort_dir, out="second")
    assert len(list((tmp_path / "second/localizers").glob("*/stage1.safetensors"))) == 1
    for change in ("fold=2", "stage1.seed=1", "stage1.clahe_clip=3", "stage1.schedule.steps=3"):
        assert trains(change), change
    assert trains("stage1.augmentation.contrast=0")
    assert trains("stage1.window=96")
    for seed in (1, 2):  # the same file name, with other contents
        torch.manual_seed(seed)
        save_file(timm.create_model(TINY).state_dict(), tmp_path / "weights.safetensors")
        assert trains(f"stage1.weights={tmp_path}/weights.safetensors")
    with edit_table(cohort_dir / "images.csv") as images:
        images["bone_x1"] = (images.bone_x1.astype(float) + 1).astype(str)
    assert trains(data=cohort_dir)


@pytest.mark.parametrize("stage", ["stage1", "stage2"])
def test_weights_that_cannot_be_downloaded_stop_the_run_before_training(
    phantoms, tmp_path, monkeypatch, stage
):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    monkeypatch.setattr(pretrained, "try_to_load_from_cache", lambda *_: None)
    with pytest.raises(InputError, match=f"could not be downloaded(.|\n)*{stage}.weights=FILE"):
        quick_run(
            phantoms,
            tmp_path,
            f"{stage}.weights=pretrained",
            "stage2.architecture.backbone=resnet18.tv_in1k",
            localizer="one_stage",
        )
    assert not list(tmp_path.glob("**/stage*.safetensors"))


def test_downloaded_weights_are_read_without_asking_the_hub(tmp_path, monkeypatch):
    stored = timm.create_model("resnet18.tv_in1k").state_dict()
    save_file(stored, file := str(tmp_path / "model.safetensors"))
    monkeypatch.setattr(pretrained, "try_to_load_from_cache", lambda *_: file)
    monkeypatch.delattr("timm.models._builder.load_state_dict_from_hf")
    weights = pretrained.fetch_weights("resnet18.tv_in1k", "pretrained", "stage1")
    assert weights["conv1.weight"].equal(stored["conv1.weight"])


def test_without_detectron2_the_message_names_the_way_out(phantoms, tmp_path, monkeypatch):
    monkeypatch.setattr("lightning_modules.stage1.detector.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"conda-forge detectron2(.|\n)*localizer=one_stage"):
        quick_run(phantoms, tmp_path, localizer="faster_rcnn")
