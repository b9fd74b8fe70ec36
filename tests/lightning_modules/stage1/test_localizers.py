import numpy as np
import pytest

from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import WholeImage, WristWindow
from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from lightning_modules.stage1.localizers import NetworkLocalizer
from lightning_modules.stage1.spec import LocalizerKind, LocalizerSpec
from lightning_modules.upgrades.earlier_rules import EarlierLocalizer
from tests.stubs import ScriptedDetector

WHOLE, WINDOW = WholeImage(128, 640, None), WristWindow(64, 1, None)


def locate(answer, pixels, wrist=None, kind=NetworkLocalizer, **more):
    spec = LocalizerSpec(LocalizerKind.ONE_STAGE, {}, WINDOW if wrist else WHOLE, 0.3, 0.6, **more)
    return kind(spec, ScriptedDetector(answer)).locate(Excerpt(pixels, Affine(), wrist))


def blank(height=256, width=256):
    return np.zeros((height, width), np.uint16)


@pytest.mark.parametrize(
    ("candidates", "lefts"),
    [
        ([], []),
        ([(10, 0.01)], []),
        ([(10, 0.5), (60, 0.4)], [10]),
        ([(10, 0.9999), (10, 0.9998)], [10]),
        ([(10, 0.9999), (98, 0.9998)], [10, 98]),
    ],
)
def test_in_a_whole_image_only_confident_bones_apart_count_as_several(candidates, lefts):
    bones = locate(lambda _: [[x, 10, x + 20, 30, score] for x, score in candidates], blank())
    np.testing.assert_allclose(bones[:, 0], 2 * np.array(lefts), atol=1e-4)


def test_a_wrist_has_one_bone_which_is_the_mean_of_the_best_boxes():
    found = [[10, 10, 30, 30, 0.9], [40, 40, 60, 60, 0.8], [13, 10, 33, 30, 0.45]]
    bones = locate(lambda _: found, blank(), Wrist(128, 128, 90, 128))
    np.testing.assert_allclose(bones, [[86, 84, 126, 124, 0.9]])


@pytest.mark.parametrize("direction", [90, 130, 140, 275, -10])
def test_a_bone_is_sought_with_the_fingers_up_and_comes_back_upright(direction):
    towards = 90 * round(direction / 90)
    x, y = 128 + 40 * np.array([np.cos(np.radians(towards)), -np.sin(np.radians(towards))])
    bone, pixels = np.round([x - 12, y - 6, x + 12, y + 6]).astype(int), blank()
    pixels[bone[1] : bone[3], bone[0] : bone[2]] = 9000

    def bright_box(grey):
        rows, columns = np.nonzero(grey > 127)
        assert rows.max() < 32
        return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1, 1]

    found = locate(bright_box, pixels, Wrist(128, 128, direction, 128))
    np.testing.assert_allclose(found[0, :4], bone)


def test_for_earlier_models_a_further_bone_counts_only_if_the_mirror_image_has_it_too():
    plain = [[10, 10, 30, 30, 0.9], [60.004, 10, 80, 30, 0.8]]
    answers = iter([plain, [[48, 10, 68, 30, 0.9]]])
    bones = locate(lambda _: next(answers), blank(), kind=EarlierLocalizer, mirror_check=True)
    assert bones[:, :4].tolist() == [[120, 20, 160, 60]]


def test_for_earlier_models_a_wide_image_is_also_searched_as_two_side_by_side():
    def answer(grey):
        return [[10, 10, 30, 30, 1], [60, 10, 80, 30, (len(grey) / 128) ** 2]]

    assert len(locate(answer, blank(200, 270), kind=EarlierLocalizer)) == 1
    both = locate(answer, blank(256, 400), kind=EarlierLocalizer)
    np.testing.assert_allclose(both[:, 0], [20, 120])
