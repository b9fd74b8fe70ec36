import numpy as np
import pytest

from datamodules.cohort.studies import Status
from datamodules.images.image import View
from lightning_modules.inference.answers import Answer, Marks
from lightning_modules.inference.ensemble import average


def answer(probability, *boxes):
    marks = Marks(View.AP, used=True, fractures=np.reshape(boxes, (-1, 6)))
    return Answer(Status.OK, "", probability, None, [marks])


def test_an_ensemble_needs_most_members_and_shares_out_box_scores():
    refusal = Answer(Status.NOT_ASSESSED, "no bone")
    first = answer(0.8, [10, 10, 8, 4, 0, 0.9], [50, 50, 8, 4, 0, 0.8])
    joint = average([first, answer(0.4, [11, 10, 8, 4, 0, 0.5]), refusal])
    assert joint.p_fracture == pytest.approx(0.6)
    np.testing.assert_allclose(joint.marks[View.AP].fractures[:, [0, 5]], [[10, 0.7], [50, 0.4]])
    assert average([first, refusal]) is refusal
    assert not len(average([answer(0.1), answer(0.2)]).marks[View.AP].fractures)
