import numpy as np
import pytest
import torch

from lightning_modules.rotated import box_iou_rotated
from lightning_modules.rotated.anchors import Anchors, AnchorSettings
from lightning_modules.rotated.coder import decode, encode
from lightning_modules.rotated.matcher import Matcher
from tests.geometry import random_boxes

STRIDES = (8, 16, 32)


@pytest.mark.parametrize("anchor_angle", [0, -90, -45, 30, 60])
def test_the_coder_round_trips_every_angle(anchor_angle):
    angles = torch.arange(-360, 360.25, 0.25)
    boxes = torch.tensor([53.0, 41, 40, 12, 0]).repeat(len(angles), 1)
    boxes[:, 4] = angles
    anchors = torch.tensor([48.0, 44, 30, 16, anchor_angle]).expand_as(boxes)
    offsets = encode(boxes, anchors)
    assert offsets[:, 4].abs().max() <= 1
    assert box_iou_rotated(decode(offsets, anchors), boxes).diag().min() > 0.9999


def test_upright_anchors_give_faster_rcnns_offsets_and_swap_steep_boxes():
    boxes = torch.tensor([[12.0, 7, 40, 5, 18], [12, 7, 40, 5, 72]])
    offsets = encode(boxes, torch.tensor([10.0, 10, 20, 10, 0]))
    logs = np.log([2, 0.5, 0.25, 4])
    np.testing.assert_allclose(
        offsets, [[0.1, -0.3, *logs[:2], 0.4], [0.1, -0.3, *logs[2:], -0.4]], atol=1e-6
    )


def test_targets_do_not_jump_at_the_wrap_around():
    boxes = torch.tensor([[0.0, 0, 40, 10, 89.9], [0, 0, 40, 10, -89.9]])
    below, above = encode(boxes, torch.tensor([1.0, 2, 30, 10, -90]))
    assert (below - above).abs().max() < 0.01


def test_the_grid_runs_by_level_row_column_shape_and_angle():
    grid = Anchors([[(20, 10)]] * 3, [0, 45]).grid(64, STRIDES)
    assert len(grid) == 2 * (64 + 16 + 4)
    assert grid[[0, 1, 2, 16, 128]].tolist() == [
        [4, 4, 20, 10, 0],
        [4, 4, 20, 10, 45],
        [12, 4, 20, 10, 0],
        [4, 12, 20, 10, 0],
        [8, 8, 20, 10, 0],
    ]


def test_fitted_anchors_cover_thin_steep_boxes_that_upright_ones_miss():
    rng = np.random.default_rng(0)
    boxes = random_boxes(rng, 60, extent=64) * [1, 1, 0, 0, 1] + [32, 32, 0, 0, 0]
    boxes[:, 2:4] = rng.uniform(0.8, 1.25, (60, 1)) * [54, 18]

    def coverage(angles):
        grid = AnchorSettings([9, 4, 1], 5, [1], angles, 3).build(boxes, STRIDES).grid(128, STRIDES)
        return Matcher(0.5, 0.4)(grid, torch.tensor(boxes).float()[:, None]).covered.float().mean()

    assert coverage(None) > 0.9
    assert coverage([0]) < 0.4


def test_the_matcher_forces_a_best_anchor_and_ignores_the_band_between():
    anchors = torch.tensor([[x, 0, 10, 10, 0] for x in (0.0, 2, 4, 8, 100, 104)])
    truth = torch.zeros(2, 2, 5)
    truth[0] = torch.tensor([[0, 0, 10, 10, 0], [96, 0, 4, 4, 0]])
    matches = Matcher(0.5, 0.4)(anchors, truth)
    assert matches.positive.int().tolist() == [[1, 1, 0, 0, 1, 0], [0] * 6]
    assert matches.negative.int().tolist() == [[0, 0, 0, 1, 0, 1], [1] * 6]
    assert matches.boxes[0, [1, 4], 0].tolist() == [0, 96]
    assert matches.covered[0].tolist() == [True, False]


def test_anchors_near_the_coders_seam_are_not_positive():
    anchors = torch.tensor([[0.0, 0, 10, 10, 0], [0, 0, 10, 10, 44]])
    matches = Matcher(0.5, 0.4, max_angle_gap=30)(anchors, anchors[None, :1])
    assert matches.positive.tolist() == [[True, False]]
