from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from datamodules.errors import InputError
from datamodules.geometry.boxes import to_corners
from datamodules.geometry.wrist import Wrist
from datamodules.importers.fracatlas import CENTRES
from datamodules.loaders.degradation import Degradation
from datamodules.loaders.fracture_patches import FracturePatches, OutlinedImage, PatchShares
from datamodules.loaders.pretraining import pretraining_names, read_pretraining


def patches(*shares):
    """A dark bar marks the one fracture."""
    box = np.array([[150, 210, 30, 10, 35.0]])
    healthy = np.random.default_rng(0).integers(180, 200, (454, 373), dtype=np.uint8)
    broken = cv2.fillPoly(healthy.copy(), to_corners(box).round().astype(np.int32), 0)
    wrists = [Wrist(160, 200, 90, 80)]
    images = [
        OutlinedImage("broken", broken, box, wrists, ""),
        OutlinedImage("healthy", healthy, box[:0], wrists, ""),
    ]
    return FracturePatches(images, 64, 1.2, PatchShares(*shares), Degradation())


@pytest.mark.parametrize("shares", [(1, 0, 0, 0, 0), (0, 1, 0, 0, 0)])
def test_a_box_follows_its_fracture_through_every_pose_and_collimation(shares):
    source, rng = patches(*shares), np.random.default_rng(1)
    boxed = [patch for patch in (source.draw(rng) for _ in range(60)) if len(patch.boxes)]
    assert len(boxed) > 50
    for grey, boxes in boxed:
        inner = to_corners(boxes * [1, 1, 0.7, 0.3, 1])[0].astype(int).clip(0, 63)
        assert grey[inner[:, 1], inner[:, 0]].max() < 0.5 * 65535
    assert np.ptp([boxes[0, 4] for _, boxes in boxed]) > 150


def test_a_healthy_wrist_has_no_box():
    source, rng = patches(0, 0, 1, 0, 0), np.random.default_rng(1)
    assert not any(len(source.draw(rng).boxes) for _ in range(20))


def test_the_pretraining_list_holds_no_image_of_wrist_pairs():
    first = pd.read_csv(CENTRES)["pair"]
    pairs = {f"IMG{number:07}.jpg" for number in [*first, *first + 1]}
    assert len(set(pretraining_names())) == 2562
    assert not pairs & set(pretraining_names())


def test_a_folder_that_is_not_fracatlas_is_refused(tmp_path: Path):
    with pytest.raises(InputError, match="all of FracAtlas"):
        read_pretraining(tmp_path, pretraining_names())
