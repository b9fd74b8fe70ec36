import numpy as np
import pytest

from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import WholeImage, WristWindow
from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.loaders.augmentation import Augmentation
from datamodules.loaders.bones import BoneDataModule, BoneSamples


def ellipse_as_bone(rng):
    centre, reach = rng.uniform(65, 95, 2), rng.uniform(10, 16, 2)
    offsets = (np.indices((200, 160))[::-1].transpose(1, 2, 0) + 0.5 - centre) / reach
    pixels = 9000 * (np.linalg.norm(offsets, axis=2) <= 1).astype(np.uint16)
    wrist = Wrist(*(centre + 5), rng.uniform(0, 360), 120)
    return Excerpt(pixels, Affine(), wrist, np.concatenate([centre - reach, centre + reach]))


@pytest.mark.parametrize(
    ("framing", "window"),
    [
        (WholeImage(160, 160, None), None),
        (WholeImage(160, 160, None), 64),
        (WristWindow(96, 1, None), None),
    ],
)
def test_bone_boxes_follow_the_augmented_image(framing, window, tmp_path):
    rng, changes = np.random.default_rng(0), Augmentation(0.5, 0.5, 0.5, zoom=0.2, rotation=45)
    excerpts = [ellipse_as_bone(rng) for _ in range(20)]
    samples = BoneSamples.of(excerpts, tmp_path / "shelf", framing, changes, window)
    data = BoneDataModule(samples, steps=1, batch_size=60, seed=0)
    whole, absent = 0, 0
    for image, boxes in next(iter(data.train_dataloader())):
        assert window is None or image.shape == (window, window)
        rows, columns = np.nonzero(image.numpy() > 127)
        if len(boxes) == 0:
            absent += 1
            assert len(rows) == 0 or {*rows, *columns} & {0, window - 1}
        elif window is None or 0 <= boxes.min() <= boxes.max() <= window:
            whole += 1
            bright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(boxes, [bright], atol=1.1)
    assert whole >= 30
    assert bool(absent) == bool(window)
