import math
from dataclasses import replace

import pytest
import torch
from datamodules.cohort.bones import labelled_bones

from callbacks.tracking import Tracker
from datamodules.cohort.cohort import load_cohort
from datamodules.geometry.crops import CropFormat
from datamodules.loaders.augmentation import CropAugmentation
from datamodules.loaders.batches import collate_pairs
from datamodules.loaders.crops import PairedCropDataModule
from experiments.training.stage2 import detector_spec
from experiments.training.trainer import Hardware, fit
from lightning_modules.networks.context import ContextExtractor
from lightning_modules.networks.fusion import FusionHead
from lightning_modules.networks.layers import SameSizeConv
from lightning_modules.rotated import box_iou_rotated
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage2.losses import AnchorLoss
from lightning_modules.stage2.module import FractureDetector, rescore
from tests.helpers import configure


@pytest.fixture(scope="module")
def data(phantoms):
    """Eight pairs, four of them fractured, without augmentation."""
    cohort = load_cohort(phantoms, 3)
    training = cohort.part("train")
    eight = training.drop_duplicates("study").groupby("fractured").head(4).study
    cohort = replace(cohort, parts=cohort.parts.where(cohort.images.study.isin(eight), "test"))
    return PairedCropDataModule(
        cohort,
        labelled_bones(cohort.images),
        crop_format=CropFormat(64, 0.1, 2),
        views=["AP", "LA"],
        augmentation=CropAugmentation(),
        balanced=False,
        steps=100,
        batch_size=8,
        seed=0,
    )


@pytest.fixture
def batch(data):
    return collate_pairs([data.plain_pair(study) for study in data.training])


def detector(data, *overrides):
    torch.manual_seed(0)
    stage2 = configure(*(f"stage2.{override}" for override in overrides))[0].stage2
    return FractureDetector(detector_spec(stage2, 64, data.boxes(data.training)))


def test_it_overfits_eight_pairs(data, batch, tmp_path):
    module = detector(data, "schedule.steps=100", "schedule.backbone_rate=1")  # it starts at random
    fit(module, data, Hardware("cpu"), stage="stage2", folder=tmp_path, seed=0, tracker=Tracker())
    found = module.predict_step(batch)
    assert len(found.probability) == 8
    assert torch.equal(found.probability.round().long(), batch["fractured"])
    truth = batch["boxes"].flatten(0, 1)[:, 0]
    ious = box_iou_rotated(found.boxes[:, 0], truth).diag()[truth[:, 2] > 0]
    assert len(ious) >= 6
    assert ious.min() >= 0.7


@pytest.mark.parametrize(
    "switch",
    [
        "rescoring=true",
        "rescoring=false",
        "boxes=false",
        "architecture.context=false",
        "architecture.pyramid=false",
        "architecture.shared_heads=false",
        "architecture.peak_cells=0",
        "architecture.fusion=false",
        "architecture.backbone=efficientnet_b0",
        "architecture.levels=2",
        "anchors.angles=[0]",
        "anchors.fitted_shapes=0",
        "selector.nms_iou=null",
    ],
)
def test_every_variant_trains_and_predicts(data, batch, switch):
    module = detector(data, switch)
    batch["present"][0, 1] = False
    with torch.autocast("cpu", torch.bfloat16):
        losses = module.losses(batch)
        found = module.eval().predict_step(batch)
    sum(losses.values()).backward()
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())
    unused = [name for name, weight in module.named_parameters() if weight.grad is None]
    assert unused == [] or (switch == "boxes=false" and all(".heads." in name for name in unused))
    assert found.probability.shape == (8,)
    assert (found.boxes.shape, found.boxes.dtype) == ((15, 5, 5), torch.float32)
    assert found.heat_maps.shape == (15, 8, 8)
    assert found.kept.any() == (switch != "boxes=false")
    if switch != "rescoring=true":
        assert module.spec != detector(data).spec


def test_an_absent_view_changes_neither_loss_nor_answer(data, batch):
    module = detector(data)
    batch["present"][:4, 1] = False
    other = {name: values.clone() for name, values in batch.items()}
    other["crops"][:4, 1] = 255
    other["boxes"][:4, 1] = torch.tensor([30, 30, 20, 10, 0])
    assert module.losses(batch) == module.losses(other)
    module.eval()
    assert torch.equal(
        module.predict_step(batch).probability, module.predict_step(other).probability
    )


@pytest.mark.parametrize("emptied", ["boxes", "boxed"])
def test_a_batch_without_positive_anchors_has_a_finite_loss(data, batch, emptied):
    batch[emptied].zero_()
    losses = detector(data).losses(batch)
    assert losses["box"] == 0
    assert losses["anchor"].isfinite()
    assert (losses["anchor"] > 0) == (emptied == "boxes")


def test_a_loss_that_is_not_finite_stops_training(data):
    with pytest.raises(FloatingPointError, match="study"):
        detector(data).total_loss({"study": torch.tensor(math.nan)}, "train", 1)


def test_the_backbone_has_its_own_rate_and_gradients_are_clipped(data, tmp_path):
    plain = ["optimizer=sgd", "cosine=false", "weight_decay=0", "steps=1", "learning_rate=1"]
    settings = [*plain, "backbone_rate=0.5", "clip_norm=0.25"]
    module = detector(data, *(f"schedule.{setting}" for setting in settings))
    before = {name: weight.detach().clone() for name, weight in module.named_parameters()}
    fit(module, data, Hardware("cpu"), stage="stage2", folder=tmp_path, seed=0, tracker=Tracker())
    gradient = [
        (weight - before[name]).flatten() / (0.5 if ".backbone." in name else 1)
        for name, weight in module.named_parameters()
    ]
    assert torch.cat(gradient).double().norm().item() == pytest.approx(0.25, rel=1e-3)


def test_each_views_loss_is_divided_by_its_own_positives():
    anchors = torch.tensor([[x, 0, 10, 10, 0] for x in (0.0, 1, 50)])
    truth = torch.tensor([[[0.0, 0, 10, 10, 0]], [[0, 0, 0, 0, 0]]])
    matches = Matcher(0.5, 0.4)(anchors, truth)
    losses = AnchorLoss(0, 1)(
        torch.zeros(2, 3), torch.zeros(2, 3, 5), anchors, matches, torch.tensor([0, 1])
    )
    assert losses["anchor"].item() == pytest.approx(math.log(2) * (3 / 2 + 3 / 1))
    assert losses["box"].item() == pytest.approx(0.1**2 / 2 / 2)


def test_rescoring_counts_the_study_only_from_one_half_on():
    rescored = rescore(torch.full((3, 1), 0.25), torch.tensor([0.49, 0.5, 0.75]))
    assert rescored.flatten().tolist() == [0.25, 0.75, 1]


def test_context_branches_add_up_before_they_are_mixed():
    context, features = ContextExtractor(16).eval(), torch.randn(1, 16, 20, 20)
    a, b, c, d = (branch(features) for branch in context.branches)
    expected = context.mix(torch.cat([a, a + b, a + b + c, a + b + c + d], dim=1))
    torch.testing.assert_close(context(features), expected)


@pytest.mark.parametrize("size", [1, 2, 3, 9])
@pytest.mark.parametrize(("kernel", "dilation"), [(1, 1), (5, 1), (7, 1), (3, 2), (3, 8)])
def test_a_wide_kernel_on_a_small_map_has_the_right_gradient_in_bfloat16(size, kernel, dilation):
    torch.manual_seed(0)
    layer = SameSizeConv(128, 128, kernel, dilation).to(memory_format=torch.channels_last)
    features = torch.randn(14, 128, size, size).contiguous(memory_format=torch.channels_last)
    plain = torch.nn.functional.conv2d(features, layer.weight, padding="same", dilation=dilation)
    torch.testing.assert_close(layer(features), plain, atol=1e-4, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = layer(features)
    [ours], [expected] = (torch.autograd.grad(y.sum(), layer.weight) for y in (mixed, plain))
    torch.testing.assert_close(ours, expected, atol=0.02 * expected.abs().max().item(), rtol=0)


def test_fusion_gates_both_views_with_one_weight():
    head, pooled = FusionHead(channels=4, levels=2), [torch.randn(3, 2, 4) for _ in range(2)]
    fused = 0
    for gate, level in zip(head.gates, pooled, strict=True):
        ap, la = level.unbind(1)
        weight = gate(torch.cat([ap, la], dim=1)).sigmoid()
        fused = fused + torch.cat([ap * weight, la * weight], dim=1)
    torch.testing.assert_close(head(pooled, torch.ones(3, 2).bool()), head.classifier(fused))
