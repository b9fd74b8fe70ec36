import cv2
import numpy as np
import pytest

from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.geometry.excerpts import Excerpt, cut_excerpts
from datamodules.geometry.framing import WristWindow
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import Image, View
from datamodules.phantom.drawing import draw_wrist
from tests.geometry import bright_blob, degrees_between, painted
from tests.stubs import FixedFinder


@pytest.mark.parametrize("spacing", [(0.1, 0.2), (1.5, 1)])
def test_pixels_become_square_and_points_go_back(spacing):
    shape = np.round(300 * min(spacing) / np.array(spacing)).astype(int)
    stored = cv2.resize(painted([120, 170, 90, 12, 45], 300), shape, interpolation=cv2.INTER_AREA)
    excerpt = Excerpt.whole(Image(stored, spacing=spacing))
    centre, angle, _ = bright_blob(excerpt.pixels)
    assert excerpt.pixels.shape == (300, 300)
    assert degrees_between(angle, 45) < 0.5
    np.testing.assert_allclose(excerpt.to_image.points(centre), bright_blob(stored)[0], atol=0.1)


@pytest.mark.parametrize("size", [60, 900])
@pytest.mark.parametrize("inverted", [False, True])
def test_an_excerpt_has_bright_bone_and_its_wrist_in_its_own_pixels(size, inverted):
    pixels = painted([140, 170, 20, 12, 0], 400)
    wrist = Wrist(140, 170, 30, size, inverted=inverted)
    [excerpt] = cut_excerpts(Image(65535 - pixels if inverted else pixels), FixedFinder(wrist))
    np.testing.assert_allclose(bright_blob(excerpt.pixels)[0], excerpt.wrist.centre, atol=0.2)
    np.testing.assert_allclose(excerpt.to_image.points(excerpt.wrist.centre), wrist.centre)
    assert excerpt.wrist.size * excerpt.to_image.zoom == pytest.approx(size)
    assert excerpt.wrist.size == pytest.approx(min(size, 640), rel=0.01)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_neither_stage_sees_how_the_image_lay(quarters):
    phantom = draw_wrist(View.AP, 240, False, True, np.random.default_rng(quarters))

    def seen(quarters):
        grey, (x, y) = phantom.grey.astype(np.uint16) * 257, phantom.wrist.centre
        for _ in range(quarters):
            grey, x, y = np.rot90(grey), y, grey.shape[1] - x
        wrist = Wrist(x, y, phantom.wrist.direction + 90 * quarters, phantom.wrist.size)
        [excerpt] = cut_excerpts(Image(np.ascontiguousarray(grey)), FixedFinder(wrist))
        bone, degrees = excerpt.wrist.region(0.5), wrist.degrees_to_upright
        region = BoneRegion.cut(excerpt.pixels, bone, CropFormat(64, 0.1, None), degrees)
        return WristWindow(64, 1, None).scaled(excerpt)[0], region.crop().grey

    for one, other in zip(seen(0), seen(quarters), strict=True):
        assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.99
