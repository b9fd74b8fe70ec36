import numpy as np

from datamodules.geometry.mapping import Affine
from lightning_modules.inference.answers import Marks


def test_two_wrists_in_an_image_keep_contours_of_any_length():
    first, second = (Marks(lines={"contour": [np.ones((count, 2))]}) for count in (41, 49))
    both = Marks().joined(first).joined(second).moved(Affine.similarity((3, 0), zoom=2))
    assert [line.tolist() for line in both.lines["contour"]] == [[[5, 2]] * 41, [[5, 2]] * 49]
