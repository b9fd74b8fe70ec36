import pytest
import torch

from datamodules.errors import InputError
from datamodules.images.image import View
from tests.studies import data_module, drawn_studies


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Of four images each. Only the oblique has a fracture box."""
    views = View.AP, View.AP, View.LA, View.OBL
    return drawn_studies(tmp_path_factory.mktemp("crops") / "shelf", 8, views, [View.OBL])


def all_of(data, key):
    return torch.cat([batch[key] for batch in data.train_dataloader()])


def test_workers_neither_repeat_nor_change_augmentations(studies):
    changes = {"steps": 4, "horizontal_flip": 0.5, "contrast": 0.2, "jitter": 0.05}
    crops = all_of(data_module(studies, **changes), "crops")
    assert len(crops.unique(dim=0)) == 4 * 8 * 4
    assert torch.equal(crops, all_of(data_module(studies, workers=2, **changes), "crops"))


def test_view_dropout_takes_one_image_but_never_the_only_one_with_the_fracture(studies):
    sizes = set()
    for batch in data_module(studies, view_dropout=0.5).train_dataloader():
        sizes |= set(batch["study"].bincount().tolist())
        showing = batch["study"][batch["boxes"][:, 0, 2] > 0]
        assert showing.tolist() == batch["fractured"].nonzero().flatten().tolist()
    assert sizes == {3, 4}


def test_a_fractured_studys_image_without_a_box_does_not_train_the_anchors(studies):
    [batch] = data_module(studies, steps=1).train_dataloader()
    healthy = batch["fractured"][batch["study"]] == 0
    assert batch["view"].tolist() == [0, 0, 1, 2] * 8
    assert torch.equal(batch["boxed"], healthy | (batch["view"] == 2))


def test_one_class_alone_is_refused(studies):
    with pytest.raises(InputError, match="both classes"):
        data_module(studies[::2])
