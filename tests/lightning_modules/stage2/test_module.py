import math

import numpy as np
import pytest
import torch

from callbacks.tracking import Tracker
from datamodules.loaders.batches import collate_studies
from experiments.training.plan import fracture_boxes
from experiments.training.trainer import Hardware, fit
from lightning_modules.networks.encoder import Encoded
from lightning_modules.rotated import box_iou_rotated
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage2.committee import TorchCropReader
from lightning_modules.stage2.losses import Loss
from tests.helpers import TINY, configure
from tests.studies import data_module, drawn_studies, untrained


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return drawn_studies(tmp_path_factory.mktemp("stage2") / "shelf", 8)


@pytest.fixture
def batch(studies):
    return collate_studies([study.plain() for study in studies])


def network(studies, *overrides):
    settings = [f"architecture.backbone={TINY}", "architecture.channels=32", *overrides]
    stage2 = configure("recipe=fast", *(f"stage2.{setting}" for setting in settings))[0].stage2
    return untrained(stage2, fracture_boxes(studies))


def answers(spec, networks, batch):
    read, crops, views = TorchCropReader(spec, networks), batch["crops"], batch["view"]
    studies = (batch["study"] == number for number in batch["study"].unique())
    return [read(crops[rows].numpy(), views[rows].numpy()) for rows in studies]


def train(module, studies, folder):
    data, hardware = data_module(studies, module.schedule.steps), Hardware("cpu", "32-true")
    fit(module, data, hardware, stage="stage2", folder=folder, seed=0, tracker=Tracker())


def test_it_overfits_eight_pairs(studies, batch, tmp_path):
    schedule = "steps=100", "backbone_rate=1", "learning_rate=5e-3"  # it starts at random
    spec, module = network(
        studies, "architecture.head=any_view", *(f"schedule.{setting}" for setting in schedule)
    )
    train(module, studies, tmp_path)
    found = answers(spec, [module.network], batch)
    assert [int(study.logit > 0) for study in found] == batch["fractured"].tolist()
    best = torch.tensor(np.array([boxes[0, :5] for study in found for boxes in study.boxes]))
    truth = batch["boxes"][:, 0]
    ious = box_iou_rotated(best, truth).diag()[truth[:, 2] > 0]
    assert len(ious) == 8
    assert ious.min() >= 0.7


@pytest.mark.parametrize(
    "switch",
    [
        "rescoring=true",
        "boxes=false",
        "architecture.context=false",
        "architecture.pyramid=false",
        "architecture.shared_heads=false",
        "architecture.peak_cells=0",
        "architecture.fusion=false",
        "architecture.head=any_view",
        "architecture.backbone=mobilenetv3_small_050",
        "architecture={levels:2,backbone:test_resnet}",
        "anchors.angles=[0]",
        "anchors.fitted_shapes=0",
        "selector.nms_iou=null",
    ],
)
def test_every_variant_trains_and_predicts(studies, switch):
    spec, module = network(studies, switch)
    single, pair = studies[0]._replace(regions=studies[0].regions[:1]), studies[1]
    batch = collate_studies([single.plain(), pair.plain()])
    with torch.autocast("cpu", torch.bfloat16):
        losses = module.losses(batch)
    sum(losses.values()).backward()
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())
    unused = [name for name, weight in module.named_parameters() if weight.grad is None]
    assert unused == [] or (switch == "boxes=false" and all(".heads." in name for name in unused))
    for count, found in enumerate(answers(spec, [module.network], batch), start=1):
        assert math.isfinite(found.logit)
        assert [1 <= len(boxes) <= 5 for boxes in found.boxes] == [True] * count
        assert found.heat_maps.shape == (count, 8, 8)
    if switch != "rescoring=true":
        assert spec != network(studies)[0]


@pytest.mark.parametrize("head", ["head=any_view", "head=paper", "fusion=false"])
def test_an_answer_depends_on_neither_the_order_of_images_nor_other_studies(studies, batch, head):
    net = network(studies, f"architecture.{head}")[1].network
    for weight in net.head.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    crops, study = batch["crops"], torch.arange(16) // 6
    view, order = torch.randint(4, (16,)), torch.randperm(16)
    with torch.no_grad():
        for _ in range(30):  # the batch norms' statistics settle, so that the crops differ
            net(crops[::2], study[::2], view[::2], 3)
        logits = net.eval()(crops, study, view, 3)[0]
        shuffled = net(crops[order], study[order], view[order], 3)[0]
        alone = net(crops[:6], study[:6], view[:6], 1)[0]
    assert logits.diff().abs().min() > 1e-3
    torch.testing.assert_close(shuffled, logits, atol=1e-5, rtol=0)
    torch.testing.assert_close(alone, logits[:1], atol=1e-5, rtol=0)


def test_a_committee_averages_its_networks_logits(studies, batch):
    (spec, one), (_, other) = network(studies), network(studies)
    torch.nn.init.normal_(other.network.head.classifier[2].bias)
    first, second, both = (
        answers(spec, networks, batch)[0].logit
        for networks in ([one.network], [other.network], [one.network, other.network])
    )
    assert abs(first - second) > 0.1
    assert both == pytest.approx((first + second) / 2, abs=1e-6)


@pytest.mark.parametrize("emptied", ["boxes", "boxed"])
def test_a_batch_without_positive_anchors_has_a_finite_loss(studies, batch, emptied):
    batch[emptied].zero_()
    losses = network(studies)[1].losses(batch)
    assert losses["box"] == 0
    assert losses["anchor"].isfinite()
    assert (losses["anchor"] > 0) == (emptied == "boxes")


def test_a_loss_that_is_not_finite_stops_training(studies):
    with pytest.raises(FloatingPointError, match="study"):
        network(studies)[1].total_loss({"study": torch.tensor(math.nan)}, "train", 1)


def test_the_backbone_has_its_own_rate_and_gradients_are_clipped(studies, tmp_path):
    plain = ["optimizer=sgd", "cosine=false", "weight_decay=0", "steps=1", "learning_rate=1"]
    settings = [*plain, "backbone_rate=0.5", "clip_norm=0.25"]
    _, module = network(studies, *(f"schedule.{setting}" for setting in settings))
    before = {name: weight.detach().clone() for name, weight in module.named_parameters()}
    train(module, studies, tmp_path)
    gradient = [
        (weight - before[name]).flatten() / (0.5 if ".backbone." in name else 1)
        for name, weight in module.named_parameters()
    ]
    assert torch.cat(gradient).double().norm().item() == pytest.approx(0.25, rel=1e-3)


def test_each_views_loss_is_divided_by_its_own_positives():
    anchors = torch.tensor([[x, 0, 10, 10, 0] for x in (0.0, 1, 50)])
    truth = torch.tensor([[[0.0, 0, 10, 10, 0]], [[0, 0, 0, 0, 0]]])
    crops = Encoded(None, torch.zeros(2, 3), torch.zeros(2, 3, 5), None)
    batch = {"view": torch.tensor([0, 1]), "boxed": torch.ones(2).bool()}
    losses = Loss(0, 1).boxes(crops, anchors, Matcher(0.5, 0.4)(anchors, truth), batch)
    assert losses["anchor"].item() == pytest.approx(math.log(2) * (3 / 2 + 3 / 1))
    assert losses["box"].item() == pytest.approx(0.1**2 / 2 / 2)
