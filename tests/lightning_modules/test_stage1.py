import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from callbacks.tracking import Tracker
from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.loaders.augmentation import Augmentation
from datamodules.loaders.bones import PictureFormat, WholePictureDataModule
from experiments.training import stage1 as train_stage1
from experiments.training.stage1 import localizer_spec, obtain_localizer
from lightning_modules.networks.backbone import create_stages
from lightning_modules.stage1.module import BoneLocalizer
from lightning_modules.training.pretrained import fetch_weights
from lightning_modules.training.weights import save_weights
from tests.helpers import (
    configure,
    edit_table,
    needs_detectron2,
    quick_overrides,
    quick_run,
)


def untrained(phantoms, *overrides):
    settings, _ = configure(*overrides)
    cohort = load_cohort(phantoms, 3)
    return BoneLocalizer(localizer_spec(settings.localizer, settings.stage1, cohort)).eval()


@needs_detectron2
@pytest.mark.parametrize(("recipe", "name"), [("fast", "resnet18"), ("paper", "resnet50")])
def test_detectron2s_backbone_computes_what_timms_does(phantoms, recipe, name):
    reference, picture = create_stages(name, zero_init_last=False), torch.randn(2, 3, 64, 64)
    reference(picture)  # moves the batch norms' statistics off their defaults
    detector = untrained(phantoms, f"recipe={recipe}").detector
    detector.load_backbone(reference.state_dict())
    ours = detector.model.backbone.bottom_up(picture)["res5"]
    torch.testing.assert_close(ours, reference.eval()(picture)[-1], atol=1e-3, rtol=1e-3)
    statistics = np.multiply([reference.pretrained_cfg[key] for key in ("mean", "std")], 255)
    normalised = [detector.model.pixel_mean.flatten(), detector.model.pixel_std.flatten()]
    np.testing.assert_allclose(normalised, statistics, rtol=1e-5)
    with pytest.raises(InputError, match="same depth"):
        detector.load_backbone(create_stages("resnet34").state_dict())


@pytest.mark.parametrize(
    ("candidates", "lefts"),
    [
        ([], []),
        ([(10, 0.01)], []),
        ([(10, 0.5), (60, 0.1)], [10]),
        ([(10, 0.9999), (10, 0.9998)], [10]),
        ([(10, 0.9999), (98, 0.9998)], [10, 98]),
    ],
)
def test_only_confident_bones_apart_count_as_several(phantoms, monkeypatch, candidates, lefts):
    localizer = untrained(phantoms, "localizer=one_stage", "stage1.long_side=128")
    boxes = torch.tensor([[x, 10.0, x + 20, 30] for x, _ in candidates]).reshape(-1, 4)
    scores = torch.tensor([score for _, score in candidates])
    monkeypatch.setattr(localizer.detector, "detect", lambda _: (boxes, scores))
    bones = localizer.locate(np.zeros((256, 256), np.uint16))
    np.testing.assert_allclose(bones[:, 0], 2 * np.array(lefts), atol=1e-4)


def test_a_further_bone_counts_only_if_the_mirror_image_has_it_too(phantoms, monkeypatch):
    localizer = untrained(phantoms, "localizer=one_stage", "stage1.long_side=128")
    plain = torch.tensor([[10.0, 10, 30, 30], [60.004, 10, 80, 30]]), torch.tensor([0.9, 0.8])
    answers = iter([plain, (torch.tensor([[48.0, 10, 68, 30]]), torch.tensor([0.9]))])
    monkeypatch.setattr(localizer.detector, "detect", lambda _: next(answers))
    bones = localizer.locate(np.zeros((256, 256), np.uint16))
    assert bones[:, :4].tolist() == [[120, 20, 160, 60]]


def test_a_wide_picture_is_also_searched_as_two_side_by_side(phantoms, monkeypatch):
    localizer = untrained(phantoms, "localizer=one_stage", "stage1.long_side=128")
    boxes = torch.tensor([[10.0, 10, 30, 30], [60, 10, 80, 30]])
    monkeypatch.setattr(
        localizer.detector, "detect", lambda grey: (boxes, torch.tensor([1, len(grey) / 128]) ** 2)
    )
    assert len(localizer.locate(np.zeros((200, 270), np.uint16))) == 1
    both = localizer.locate(np.zeros((256, 400), np.uint16))
    np.testing.assert_allclose(both[:, 0], [20, 120])


@pytest.mark.parametrize("window", [None, 64])
def test_bone_boxes_follow_the_augmented_picture(phantoms, window):
    cohort = load_cohort(phantoms, 3)
    for row in cohort.images.itertuples():
        pixels = cohort.pictures[row.path]
        pixels[:] = 0
        y, x = np.indices(pixels.shape) + 0.5
        across = (2 * x - row.bone_x1 - row.bone_x2) / (row.bone_x2 - row.bone_x1)
        down = (2 * y - row.bone_y1 - row.bone_y2) / (row.bone_y2 - row.bone_y1)
        pixels[np.hypot(across, down) <= 1] = 9
    data = WholePictureDataModule(
        cohort,
        picture_format=PictureFormat(160, 160, None),
        augmentation=Augmentation(0.5, 0.5, 0.5, zoom=0.2, rotation=45),
        window=window,
        steps=1,
        batch_size=60,
        seed=0,
    )
    whole, absent = 0, 0
    for picture, boxes in next(iter(data.train_dataloader())):
        assert window is None or picture.shape == (window, window)
        rows, columns = np.nonzero(picture.numpy() > 127)
        if len(boxes) == 0:
            absent += 1
            assert len(rows) == 0 or {*rows, *columns} & {0, window - 1}
        elif window is None or 0 <= boxes.min() <= boxes.max() <= window:
            whole += 1
            bright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(boxes, [bright], atol=1.1)
    assert whole >= 30
    assert bool(absent) == bool(window)


def test_a_localizer_is_reused_for_the_same_cohort_fold_and_settings_only(
    phantoms, cohort_dir, tmp_path, monkeypatch
):
    trained = []

    def fit(module, *_, folder, **__):
        trained.append(folder)
        folder.mkdir()
        save_weights(module, folder / "stage1.safetensors")

    monkeypatch.setattr(train_stage1, "fit", fit)

    def trains(*overrides, data=phantoms, out="first"):
        before = len(trained)
        settings, _ = configure(*quick_overrides(data, tmp_path / out, "one_stage"), *overrides)
        obtain_localizer(settings, load_cohort(data, settings.fold), Tracker())
        return len(trained) > before

    assert trains()
    assert not trains("seed=5", "stage2.architecture.fusion=false")
    assert not trains(data=cohort_dir, out="second")
    assert len(list((tmp_path / "second/localizers").glob("*/stage1.safetensors"))) == 1
    for change in ("fold=2", "stage1.seed=1", "stage1.clahe_clip=3", "stage1.schedule.steps=3"):
        assert trains(change), change
    assert trains("stage1.augmentation.contrast=0")
    assert trains("stage1.window=96")
    for seed in (1, 2):  # the same file name, with other contents
        torch.manual_seed(seed)
        save_file(create_stages("resnet18").state_dict(), tmp_path / "weights.safetensors")
        assert trains(f"stage1.weights={tmp_path}/weights.safetensors")
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[0, "bone_x1"] = str(float(images.bone_x1[0]) + 1)
    assert trains(data=cohort_dir)


@pytest.mark.parametrize("stage", ["stage1", "stage2"])
def test_weights_that_cannot_be_downloaded_stop_the_run_before_training(
    phantoms, tmp_path, monkeypatch, stage
):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(InputError, match=f"could not be downloaded(.|\n)*{stage}.weights=FILE"):
        quick_run(
            phantoms,
            tmp_path,
            f"{stage}.weights=pretrained",
            "stage2.architecture.backbone=resnet18.tv_in1k",
            localizer="one_stage",
        )
    assert not list(tmp_path.glob("**/*.safetensors"))


def test_a_weights_file_loads_whole_and_runs_no_code(tmp_path):
    weights = create_stages("resnet18").state_dict()
    torch.save({**weights, "fc.bias": torch.zeros(7)}, tmp_path / "good.pth")
    torch.testing.assert_close(
        fetch_weights("resnet18", str(tmp_path / "good.pth"), "stage2"), weights
    )

    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"conv1.weight": weights["conv1.weight"]}, tmp_path / "partial.pth")
    torch.save({**weights, "extra": MakesAFile()}, tmp_path / "code.pth")
    torch.save(create_stages("resnet34").state_dict(), tmp_path / "deeper.pth")
    for name in ("partial.pth", "deeper.pth", "code.pth", "absent.pth"):
        with pytest.raises(InputError, match=name):
            fetch_weights("resnet18", str(tmp_path / name), "stage2")
    assert not (tmp_path / "made").exists()


def test_without_detectron2_the_message_names_the_way_out(phantoms, tmp_path, monkeypatch):
    monkeypatch.setattr("lightning_modules.stage1.detector.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"conda-forge detectron2(.|\n)*localizer=one_stage"):
        quick_run(phantoms, tmp_path, localizer="faster_rcnn")
