"""The shipped finder, on phantoms whose pose is known, and on real radiographs where present."""

import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.images.radiograph import decode_radiograph
from datamodules.phantom import draw_wrist
from lightning_modules.finder import builtin_finder
from lightning_modules.finder.poses import moved
from tests.helpers import REPOSITORY

SHARED = REPOSITORY.parent / "shared"


def phantom(view=View.AP, height=400, seed=0):
    drawn = draw_wrist(view, height, seed % 2 == 1, False, np.random.default_rng(seed))
    return drawn.grey * np.uint16(257), drawn.wrist


def find(pixels):
    return builtin_finder().find(pixels)


def assert_near(wrist, x, y, direction, size, share=0.02, degrees=2):
    assert math.dist(wrist.centre, (x, y)) < share * size
    assert abs((wrist.direction - direction + 180) % 360 - 180) < degrees
    assert wrist.size == pytest.approx(size, rel=2 * share)


def test_a_wrist_moves_with_its_frame():
    wrist = Wrist(10, 20, direction=30, size=8)
    assert_near(moved(wrist, Affine.mirror(100)), 90, 20, 150, 8)
    assert_near(moved(wrist, Affine.similarity(zoom=2, degrees=90)), 40, -20, 120, 16)


@pytest.mark.parametrize("view", View)
@pytest.mark.parametrize("height", [200, 480])
def test_finds_every_phantom(view, height):
    for seed in range(100, 104):
        pixels, drawn = phantom(view, height, seed)
        (wrist,) = find(pixels)
        assert_near(wrist, drawn.x, drawn.y, drawn.direction, drawn.size, share=0.05, degrees=5)
        assert (wrist.view, wrist.inverted) == (drawn.view, False)


@pytest.mark.parametrize("view", [View.AP, View.LA])
def test_the_same_wrist_in_any_pose_scale_and_polarity(view):
    pixels, _ = phantom(view)
    height, width = pixels.shape
    (found,) = find(pixels)
    x, y, direction, size = found.x, found.y, found.direction, found.size
    assert_near(*find(np.rot90(pixels)), y, width - x, direction + 90, size)
    assert_near(*find(pixels[::-1, ::-1]), width - x, height - y, direction + 180, size)
    assert_near(*find(pixels[:, ::-1]), width - x, y, 180 - direction, size)
    for zoom in (0.5, 5):
        resized = cv2.resize(pixels, None, fx=zoom, fy=zoom)
        assert_near(*find(resized), x * zoom, y * zoom, direction, size * zoom)
    for grey in (0, 65535):
        bordered = np.pad(pixels, 700, constant_values=grey)
        assert_near(*find(bordered), x + 700, y + 700, direction, size)
    (negative,) = find(65535 - pixels)
    assert negative.inverted
    assert_near(negative, x, y, direction, size, share=0.001, degrees=0.1)


def test_tight_collimation():
    pixels, drawn = phantom()
    left, top, right, bottom = drawn.region(1.1).astype(int)
    (wrist,) = find(pixels[top:bottom, left:right])
    assert_near(wrist, drawn.x - left, drawn.y - top, drawn.direction, drawn.size, 0.05, 5)


def test_two_views_on_one_plate():
    wrists = find(np.hstack([phantom(View.AP)[0], phantom(View.LA)[0]]))
    assert [wrist.view for wrist in sorted(wrists, key=lambda w: w.x)] == [View.AP, View.LA]
    assert wrists[0].score >= wrists[1].score


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 30), (40, 40), (500, 400)])
def test_no_wrist_in_blank_noise_or_a_ramp(shape):
    noise = np.random.default_rng(0).integers(65536, size=shape, dtype=np.uint16)
    ramp = np.linspace(0, 65535, math.prod(shape)).reshape(shape).astype(np.uint16)
    for pixels in (np.zeros(shape, np.uint16), np.full(shape, 900, np.uint16), noise, ramp):
        assert find(pixels) == []


def test_threads_and_copies_agree():
    images = [phantom(height=200, seed=seed)[0] for seed in range(4)]
    copy = pickle.loads(pickle.dumps(builtin_finder()))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy.find, images)) == list(map(find, images))


def test_it_is_small_names_no_source_file_and_needs_no_torch():
    graph = builtin_finder().graph
    assert len(graph) < 9.5e6
    assert b"site-packages" not in graph and b"finder_network" not in graph
    code = "import sys, lightning_modules.finder; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=REPOSITORY)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real radiographs are absent")
def test_another_hospital():
    paths = sorted(SHARED.glob("grazpedwri/images/*.png"))
    assert len(paths) == 14
    for path in paths:
        (wrist,) = find(decode_radiograph(path))
        assert not wrist.inverted
        assert abs(wrist.direction - 90) < 45  # the fingers are up; one arm lies at 52°
        is_lateral = path.stem.split("_")[3].endswith("2")
        assert (wrist.view == View.LA) == is_lateral or not wrist.view_is_sure
