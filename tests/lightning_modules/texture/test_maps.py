import cv2
import numpy as np
import pytest
from scipy import fft

from datamodules.geometry.crops import BoneRegion
from datamodules.images.image import View
from datamodules.images.radiograph import decode_radiograph
from datamodules.phantom.drawing import draw_wrist
from experiments.benchmarks.texture_reference import REFERENCE_MAPS
from lightning_modules.texture.maps import MAPS, gabor_map, gradient_map, mrf_map
from lightning_modules.texture.sampling import Grid
from lightning_modules.texture.spec import ORIGINAL_PIXELS
from lightning_modules.upgrades.edge_pose import SIZE, limb_direction
from tests.helpers import SHARED, configure, needs_shared

GRID = Grid(8, 5)


def degrees_apart(gabor, other):
    return np.degrees(np.arccos((gabor * other).sum(axis=-1).clip(-1, 1))) / 2


def doubled(degrees):
    return np.array([np.cos(np.radians(2 * degrees)), np.sin(np.radians(2 * degrees))])


def grating(degrees, shape=(128, 160), period=10):
    """Its stripes run in that direction, counter-clockwise on screen."""
    y, x = np.indices(shape)
    across = x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))
    return np.sin(2 * np.pi * across / period).astype(np.float32)


@pytest.fixture(scope="module")
def bone():
    phantom = draw_wrist(View.AP, 1200, False, True, np.random.default_rng(0))
    x1, y1, x2, y2 = np.round(phantom.bone).astype(int)
    return phantom.grey[y1:y2, x1:x2].astype(np.float32)


def preset(*overrides):
    return configure("recipe=texture", "data=x", *overrides)[0].texture.preset


def test_windows_overlap_by_half_and_cover_the_region():
    windows = list(GRID.windows((60, 90)))
    assert windows[0] == (slice(0, 20), slice(0, 20))
    assert windows[1] == (slice(0, 20), slice(10, 30))
    assert windows[-1] == (slice(40, 60), slice(70, 90))
    values = np.random.default_rng(0).random((61, 83))
    expected = [values[window].sum() for window in GRID.windows(values.shape)]
    np.testing.assert_allclose(GRID.sums(values).ravel(), expected)


@pytest.mark.parametrize("degrees", [0, 3, 30, 45, 80, 90, 112, 160, 177])
def test_a_grating_gives_its_direction(degrees):
    assert degrees_apart(gabor_map(grating(degrees), GRID), doubled(degrees)).max() < 3


def test_directions_average_and_differ_across_the_seam():
    maps = np.array([gabor_map(grating(degrees), GRID) for degrees in (5, 175)])
    mean, difference = maps.mean(axis=0), MAPS["gabor"].difference
    assert difference(gabor_map(grating(0), GRID), mean).max() < 1e-3
    np.testing.assert_allclose(difference(gabor_map(grating(60), GRID), mean), 0.5, atol=0.04)


def test_the_same_bone_at_twice_the_size_gives_nearly_the_same_gabor_map(bone):
    larger = cv2.resize(bone, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    apart = degrees_apart(gabor_map(bone, GRID), gabor_map(larger, GRID))
    assert np.median(apart) < 1
    assert np.mean(apart < 5) >= 0.9


def test_the_gradient_points_uphill_from_a_bright_or_a_dark_spot():
    for spot, expected in ((1, [0.6, 0.8]), (-1, [-0.6, -0.8])):
        pixels = np.zeros((41, 41), np.float32)
        pixels[11:14, 25:28] = spot
        np.testing.assert_allclose(gradient_map(pixels, Grid(1, 1))[0, 0], expected, atol=0.05)


def test_the_histogram_shares_a_gradient_between_its_two_nearest_orientations():
    y, x = np.indices((60, 60))
    ramp = x * np.cos(np.radians(174.375)) - y * np.sin(np.radians(174.375))
    shares = MAPS["histogram"].compute(ramp, Grid(5, 5))[2, 2] ** 2
    np.testing.assert_allclose(shares, [0.75, 0, 0, 0, 0, 0, 0, 0.25], atol=1e-3)


def test_a_field_made_with_known_weights_gives_them_back():
    weights = np.array([[-0.05, 0.3, 0.04], [0.12, 0, 0.12], [0.04, 0.3, -0.05]])
    # A Gaussian MRF's spectrum is 1 / (1 − the weights' transform).
    kernel = np.roll(np.pad(weights, (0, 509)), (-1, -1), (0, 1))
    white = fft.fft2(np.random.default_rng(0).normal(size=(512, 512)))
    field = fft.ifft2(white / np.sqrt(1 - fft.fft2(kernel).real)).real
    found = mrf_map(field + 100, Grid(2, 2))
    np.testing.assert_allclose(
        found, np.broadcast_to(np.delete(weights, 4), found.shape), atol=0.015
    )


@pytest.mark.parametrize("name", REFERENCE_MAPS)
def test_each_map_agrees_with_its_per_window_reference(bone, name):
    pixels = bone[:64, :80] + np.random.default_rng(0).random((64, 80), np.float32)
    ours, theirs = MAPS[name].compute(pixels, GRID), REFERENCE_MAPS[name](pixels, GRID)
    if name == "gabor":  # the reference takes the strongest of eight, with no refinement
        assert np.mean(degrees_apart(ours, theirs) < 12) >= 0.9
    else:
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("name", MAPS)
def test_a_flat_region_gives_no_nan(name):
    flat = MAPS[name].compute(np.ones((40, 50), np.float32), GRID)
    assert np.isfinite(MAPS[name].difference(flat, flat)).all()


def limb():
    """A shaft below, and round bones above it."""
    image = np.zeros((300, 300), np.uint16)
    image[150:, 125:145] = image[150:, 152:170] = 200
    for x, y in np.random.default_rng(0).integers((125, 70), (170, 145), (14, 2)).tolist():
        cv2.circle(image, (x, y), 8, 100 + x, -1)
    return cv2.GaussianBlur(image, (0, 0), 1.5)


@pytest.mark.parametrize("degrees", [0, 25, 90, 200, 310])
def test_earlier_models_limb_direction_follows_the_image(degrees):
    turned = cv2.warpAffine(limb(), cv2.getRotationMatrix2D((150, 150), degrees, 1), (300, 300))
    found = limb_direction(cv2.resize(turned[60:240, 60:240], (SIZE, SIZE)))
    assert abs((found - 90 - degrees + 180) % 360 - 180) < 5


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("side", ["L", "R"])
def test_a_patch_is_original_pixels_and_knows_where_they_came_from(turns, side):
    image = np.ascontiguousarray(np.rot90(limb(), turns))
    region = BoneRegion.cut(
        image, np.array([100.0, 104, 200, 196]), ORIGINAL_PIXELS, 20 - 90 * turns
    )
    ((judge, patch),) = preset("texture.preset.upright=true").patches(region, side)
    assert (judge, patch.mirrored, (patch.turns + turns) % 4) == ("L", side == "R", 0)
    centres = np.indices(patch.pixels.shape)[::-1].transpose(1, 2, 0) + 0.5
    x, y = patch.to_excerpt.points(centres).astype(int).transpose(2, 0, 1)
    np.testing.assert_array_equal(patch.pixels, image[y, x])
    upright = image[y.min() : y.max() + 1, x.min() : x.max() + 1]
    np.testing.assert_array_equal(patch.as_in_excerpt(patch.pixels), upright)


def test_the_contour_finds_an_ellipse_whatever_came_before():
    pixels = np.random.default_rng(0).normal(0, 10, (120, 100)).astype(np.float32)
    pixels += cv2.ellipse(np.zeros_like(pixels), (45, 65), (25, 45), 0, 0, 360, 100, -1)
    snake = preset("texture.preset.snake.steps=21").snake
    contour = snake.outline(pixels)
    np.testing.assert_allclose(np.hypot(*((contour - (45.5, 65.5)) / (25, 45)).T), 1, atol=0.12)
    np.testing.assert_array_equal(snake.outline(pixels), contour)


@needs_shared
def test_the_femur_preset_outlines_the_real_femur():
    pixels = decode_radiograph(SHARED / "radiographs/RG2_JPLL.dcm")
    region = BoneRegion.cut(pixels, np.array([760.0, 700, 1360, 1300]), ORIGINAL_PIXELS)
    contour = preset("preset=femur").patches(region, "L")[0][1].contour.astype(np.float32)
    # Model-labelled points: the head, the neck and the shaft; and soft tissue on either side.
    bone = [(900, 820), (1000, 930), (1130, 1080), (1300, 1230)]
    soft = [(1200, 800), (1300, 980), (900, 1150), (1050, 1270)]
    inside = [cv2.pointPolygonTest(contour, point, False) > 0 for point in (*bone, *soft)]
    assert inside == [True] * 4 + [False] * 4
