from dataclasses import asdict

import numpy as np
import pytest
import torch
from torch import nn

from datamodules.errors import InputError
from datamodules.geometry.crops import CropFormat
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import WholeImage
from datamodules.geometry.mapping import Affine
from datamodules.images.image import View
from datamodules.loaders.batches import LabelledCrop, LabelledCrops, collate_studies
from experiments.results.identity import essential
from experiments.training.stage1 import detector_architecture
from experiments.training.trainer import Hardware
from lightning_modules.networks.backbone import create_stages
from lightning_modules.stage1.detector import build_detector
from lightning_modules.stage1.module import BoneModule
from tests.helpers import configure, needs_detectron2
from tests.studies import untrained

PAPER = configure("recipe=paper")[0]
RECIPES = "paper", "reference", "fast", "best"


def changes(augmentation):
    return {name for name, amount in essential(asdict(augmentation)).items() if amount}


def took_a_step(module, loss, weight):
    before = weight.detach().clone()
    optimizer = module.configure_optimizers()["optimizer"]
    loss.backward()
    optimizer.step()
    return bool(loss.isfinite()) and not torch.equal(before, weight), optimizer


def test_the_papers_settings_are_the_published_ones():
    one, two = PAPER.stage1, PAPER.stage2
    assert (one.long_side, one.short_side, one.bone_pixels, one.window) == (1400, 1200, None, None)
    assert (two.crop.size, two.crop.follow_bones) == (256, False)
    assert (PAPER.finder, two.views, two.crop.upright) == ("none", ["AP", "LA"], False)
    assert (two.networks, two.inner_folds, two.mirror, two.builtin) == (1, 0, False, False)
    assert one.clahe_clip
    assert two.crop.clahe_clip
    common = {"momentum": 0.9, "weight_decay": 1e-4, "cosine": False}
    common |= {"backbone_rate": 1, "clip_norm": None}
    assert asdict(one.schedule.fitted(999)) == dict(
        steps=5000, batch_size=1, optimizer="sgd", learning_rate=1e-3, **common
    )
    assert asdict(two.schedule.fitted(999)) == dict(
        steps=1500, batch_size=12, optimizer="adam", learning_rate=1e-4, **common
    )
    assert changes(one.augmentation) == changes(two.augmentation) == {"horizontal_flip", "contrast"}
    assert asdict(two.architecture) == {
        "backbone": "resnet152.tv_in1k",
        "channels": 256,
        "context": True,
        "pyramid": True,
        "shared_heads": False,
        "head": "paper",
        "fusion": True,
        "peak_cells": 0,
        "levels": 3,
    }
    assert (two.rescoring, two.balanced, two.loss.focal_gamma, PAPER.hit_iou) == (
        True,
        False,
        0,
        0.3,
    )

    anchors = two.anchors.build(np.array([[9, 9, 9, 9, 9]]), two.architecture.strides)
    assert (anchors.angles, anchors.per_cell) == ([0], 25)
    for size, shapes in zip((72, 64, 32), np.array(anchors.shapes), strict=True):
        np.testing.assert_allclose(shapes[:, 0] / shapes[:, 1], [1, 1.15, 2, 2.25, 3] * 5)
        np.testing.assert_allclose(np.sqrt(shapes.prod(1)), size * 2 ** (np.arange(25) // 5 / 5))


def test_the_reference_is_the_papers_stage_2_cut_down_and_shares_the_localizer():
    recipes = {name: configure(f"recipe={name}", "data=x")[1] for name in RECIPES}
    paper, reference = (essential(recipes[name]["stage2"]) for name in ("paper", "reference"))
    assert {key: value for key, value in reference.items() if paper[key] != value} == {
        "crop.size": 128,
        "architecture.backbone": "resnet18.tv_in1k",
        "anchors.cells": [cells / 2 for cells in paper["anchors.cells"]],
        "crop.upright": True,
        "schedule.steps": None,
        "schedule.epochs": reference["schedule.epochs"],
        "schedule.min_steps": 500,
    }
    assert recipes["reference"]["stage1"] == recipes["best"]["stage1"] == recipes["fast"]["stage1"]


def test_the_papers_stage_2_takes_a_step_at_full_size():
    box = [128, 128, 108, 45, 60]
    _, module = untrained(PAPER.stage2, np.array([box]), CropFormat(256, 0.1, 2))
    network, head = module.network.encoder, module.network.head
    assert len(network.backbone.stages.layer3) == 36
    for context, width in zip(network.context, (512, 1024, 2048), strict=True):
        convolutions = [m for m in context.modules() if isinstance(m, nn.Conv2d)]
        assert [(c.out_channels, c.kernel_size[0], c.dilation[0]) for c in convolutions] == [
            *(
                (width // 4, *layer)
                for kernel, rate in [(1, 1), (3, 2), (5, 4), (7, 8)]
                for layer in [(1, 1), (kernel, 1), (3, rate)]
            ),
            (width, 1, 1),
        ]
    assert [one.last.out_channels for one in network.heads.class_heads] == [25] * 3
    assert [one.last.out_channels for one in network.heads.box_heads] == [125] * 3
    linear = [m.weight.shape for m in head.modules() if isinstance(m, nn.Linear)]
    assert linear == [(256, 512), (256, 256)] * 3 + [(256, 512), (2, 256)]

    greys = np.random.default_rng(0).integers(0, 255, (2, 256, 256), np.uint8)
    pair = [
        LabelledCrop(grey, view, np.array([box])) for grey, view in zip(greys, View, strict=False)
    ]
    batch = collate_studies([LabelledCrops(pair, 1)])
    stepped, optimizer = took_a_step(
        module, sum(module.losses(batch).values()), network.backbone.stages.conv1.weight
    )
    assert stepped
    assert type(optimizer) is torch.optim.Adam


@needs_detectron2
def test_the_papers_stage_1_takes_a_step_at_full_size():
    stage1 = PAPER.stage1
    detector = build_detector(PAPER.localizer, detector_architecture(PAPER.localizer, stage1))
    module = BoneModule(detector, stage1.schedule.fitted(1))
    model = module.detector.model
    assert (type(model).__name__, type(model.backbone).__name__) == ("GeneralizedRCNN", "FPN")
    assert model.roi_heads.num_classes == 1
    module.detector.load_backbone(create_stages("resnet50").state_dict())
    framing = WholeImage(stage1.long_side, stage1.short_side, stage1.clahe_clip)
    pixels = np.random.default_rng(0).integers(0, 99, (2100, 1800), np.uint16)
    grey = framing.equalized(framing.scaled(Excerpt(pixels, Affine()))[0])
    assert grey.shape == (1400, 1200)
    losses = module.detector.losses([torch.tensor(grey)], [torch.tensor([[500.0, 500, 605, 605]])])
    stepped, optimizer = took_a_step(
        module, sum(losses.values()), model.roi_heads.box_head.fc1.weight
    )
    assert stepped
    assert type(optimizer) is torch.optim.SGD


def test_the_phantoms_short_schedule_never_reaches_a_named_cohort():
    phantom, named = configure()[0], configure("data=runs/phantom/phantom-200x400")[0]
    assert phantom.stage1.schedule.fitted(999).steps < named.stage1.schedule.fitted(999).steps
    assert (phantom.stage2.inner_folds, named.stage2.inner_folds > 0) == (0, True)


@pytest.mark.parametrize("recipe", ["reference", "fast", "best"])
def test_schedules_follow_the_cohorts_size(recipe):
    settings, _ = configure(f"recipe={recipe}", "data=x")
    for schedule in (settings.stage1.schedule, settings.stage2.schedule):
        assert schedule.fitted(10).steps == schedule.min_steps
        assert schedule.fitted(10_000).steps == pytest.approx(
            10 * schedule.fitted(1000).steps, abs=5
        )


@pytest.mark.parametrize(
    "override",
    [
        "fold=three",
        "stage2.crop.size=100",
        "stage2.schedule.steps=0",
        "stage2.views=[oblique]",
        "stage2.networks=0",
        "+stage2.loss.gama=1",
        "+sed=1",
    ],
)
def test_a_bad_setting_is_named(override):
    with pytest.raises(InputError, match=override.lstrip("+").split("=")[0].removesuffix(".steps")):
        configure(override)


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16-mixed"), (False, "16-mixed")])
def test_a_gpu_is_taken_with_mixed_precision(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    assert (Hardware().device, Hardware().training_precision) == ("cuda", precision)
