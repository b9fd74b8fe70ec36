import numpy as np
import pandas as pd
import pytest

from datamodules.errors import InputError
from datamodules.geometry.mapping import Affine
from datamodules.images.image import View
from datamodules.phantom import draw_wrist, write_phantom_cohort


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("view", View)
def test_the_wrist_stands_the_phantom_upright_with_the_radius_below_its_centre(view, mirrored):
    for seed in range(3):
        phantom = draw_wrist(view, 320, mirrored, True, np.random.default_rng(seed))
        to_upright = phantom.wrist.to_upright(64)
        upright = to_upright.resample(phantom.grey, (64, 64)).astype(float)
        x, y = to_upright.points(phantom.bone.reshape(2, 2).mean(axis=0))
        assert 18 < y < 25
        assert 3 < (x - 32) * (1 if mirrored else -1) < 13
        # The forearm runs straight down: its middle is the same at two heights.
        middles = [np.average(np.arange(64), weights=row - row.min()) for row in upright[[48, 62]]]
        assert middles[0] == pytest.approx(middles[1], abs=2)


def test_a_quarter_of_the_fractures_show_on_the_oblique_alone(tmp_path):
    folder = write_phantom_cohort(tmp_path / "four", 28, 96, views=4)
    images = pd.read_csv(folder / "images.csv")
    assert (images.groupby("study")["view"].agg(set) == set(View)).all()
    boxed = images[images["path"].isin(pd.read_csv(folder / "fractures.csv")["path"])]
    views = boxed.groupby("study")["view"].agg(set)
    assert set(views.index) == set(images.query("fractured == 1")["study"])
    oblique_only = set(images.query("oblique_only == 1")["study"])
    assert set(views.index[views == {"OBL"}]) == oblique_only
    assert (len(oblique_only), len(views)) == (3, 12)


def test_a_hard_cohort_has_broken_radii_beside_healthy_and_broken_scaphoids(tmp_path):
    folder = write_phantom_cohort(tmp_path / "hard", 28, 96, hard=True)
    images = pd.read_csv(folder / "images.csv")
    assert len(images.groupby(["fractured", "broken_radius"])) == 4


def test_a_hairline_is_fainter_than_a_plain_fracture_and_lies_in_its_box():
    def darkening(seed, hard):
        phantom = draw_wrist(View.AP, 600, False, True, np.random.default_rng(seed), hard)
        cx, cy, width, _, angle = phantom.fractures[0]
        along_line = Affine.window(np.array([cx, cy]), width, 40, -angle)
        rows = along_line.warp(phantom.grey, (40, 40))[12:28, 12:28].mean(axis=1)
        return np.median(rows) - rows[5:11].min()

    plain, hairline = (np.mean([darkening(s, hard) for s in range(8)]) for hard in (False, True))
    assert plain > hairline > 2


def test_three_views_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 or 4 views"):
        write_phantom_cohort(tmp_path / "three", 4, 96, views=3)
