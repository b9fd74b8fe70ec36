import numpy as np
import pytest

from datamodules.geometry.boxes import canonical, from_corners, to_corners
from datamodules.geometry.crops import BoneRegion, CropFormat, fit_crop_size
from datamodules.images.contrast import equalize
from datamodules.images.image import View
from datamodules.loaders.augmentation import Augmentation
from datamodules.phantom import draw_wrist
from tests.geometry import (
    bright_blob,
    degrees_between,
    painted,
    polygon,
    random_boxes,
    reference_iou,
)


@pytest.mark.parametrize("seed", range(24))
def test_a_cropped_and_flipped_box_lands_on_the_same_pixels(seed):
    rng = np.random.default_rng(seed)
    side = rng.choice([60, 200])  # one is enlarged and one is shrunk
    centre = rng.uniform(130, 170, 2)
    fracture = np.array(
        [*(centre + rng.uniform(-5, 5, 2)), side / 2, side / 6, rng.uniform(-90, 90)]
    )
    reach = np.array([side / 2, side / 3])
    bone = np.hstack([centre - reach, centre + reach])
    region = BoneRegion.cut(painted(fracture, 300), bone, CropFormat(96, 0.1, None), 15 * seed)
    crop = region.crop(rng.uniform(-0.05, 0.05, 2), rng.uniform(0.9, 1.1), rng.uniform(-30, 30))
    flips = Augmentation(horizontal_flip=0.5, vertical_flip=0.5, transpose=0.5)
    grey, [box] = flips.flip_and_shade(
        crop.grey, crop.from_source.rotated_boxes(fracture[None]), rng
    )

    centre, angle, area = bright_blob(grey)
    np.testing.assert_allclose(box[:2], centre, atol=0.15)
    assert degrees_between(box[4], angle) < 1
    assert box[2] * box[3] == pytest.approx(area, rel=0.06)


def test_corners_agree_with_shapely_and_round_trip():
    boxes = random_boxes(np.random.default_rng(0), 200)
    tidy = canonical(boxes)
    assert (tidy[:, 2] >= tidy[:, 3]).all()
    assert ((tidy[:, 4] >= -90) & (tidy[:, 4] < 90)).all()
    np.testing.assert_allclose(from_corners(to_corners(boxes)), tidy, atol=1e-9)
    for box, same, corners in zip(boxes, tidy, to_corners(boxes), strict=True):
        np.testing.assert_allclose(polygon(box).bounds, [*corners.min(0), *corners.max(0)])
        assert reference_iou(box, same + 1e-7) == pytest.approx(1, abs=1e-5)


def test_a_bone_at_the_images_corner_gives_a_whole_square():
    pixels = np.random.default_rng(0).integers(0, 4096, (50, 70), np.uint16)
    crop = BoneRegion.cut(pixels, np.array([-5.0, -5, 30, 20]), CropFormat(64, 0.1, 2)).crop()
    assert crop.grey.shape == (64, 64)
    assert crop.from_source.matrix[0, 0] == crop.from_source.matrix[1, 1]


@pytest.mark.parametrize(("bone", "size"), [(20, 64), (80, 96), (150, 192), (400, 256)])
def test_the_crop_size_follows_the_bones_up_to_its_limit(bone, size):
    assert fit_crop_size(np.array([bone]), margin=0.1, limit=256) == size


def test_clahe_is_deterministic_and_keeps_a_12_bit_images_greys():
    pixels = np.random.default_rng(0).integers(1000, 3000, (64, 64), np.uint16)
    np.testing.assert_array_equal(equalize(pixels, 2, 4), equalize(pixels, 2, 4))
    assert len(np.unique(equalize(pixels, 2, 4))) > 200


@pytest.mark.parametrize("seed", range(5))
def test_local_contrast_ignores_exposure_and_hardly_follows_faint_noise(seed):
    rng = np.random.default_rng(seed)
    pixels = draw_wrist(View.AP, 200, False, False, rng).grey[40:168, 16:144] * 200.0
    noisy = pixels + rng.uniform(-100, 100, pixels.shape)
    local = CropFormat(128, 0, None, local_contrast=True)

    def change(other):
        return np.abs(local.normalized(other) - local.normalized(pixels).astype(int))

    assert change(pixels / 3 + 500).max() <= 1
    assert change(noisy).mean() < 2
    assert local.normalized(pixels).std() > 30
    assert (local.normalized(np.full((128, 128), 7)) == 128).all()
