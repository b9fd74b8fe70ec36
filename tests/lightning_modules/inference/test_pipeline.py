"""A study's status and probability, on parts whose answers are known."""

from dataclasses import dataclass, replace
from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pytest

from datamodules.cohort.studies import SearchedImage
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import Image, View
from lightning_modules.evaluation.calibration import Calibration
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.answers import Finding, Marks, NamedAnswer, tabulate
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage1.localizers import AnnotatedLocalizer, WristLocalizer
from tests.stubs import FixedFinder

AP, LA, OBL, SCAPHOID = View
RAMP = 100 * np.indices((60, 60), np.uint16).sum(axis=0, dtype=np.uint16)


@dataclass(frozen=True)
class KnownWrist(Wrist):
    p_fracture: float = 0


class MeanScore:
    """The mean of the known probabilities, with a box in each bone and one beside it."""

    def __init__(self, *views):
        self.views = views or (AP, LA)

    def objection(self, sighting):
        return ""

    def assess(self, sightings, side):
        scores = [sighting.excerpt.wrist.p_fracture for sighting in sightings]
        marks = [
            Marks(fractures=np.array([[30, 30, 8, 4, 0, score], [5, 5, 8, 4, 0, 1]]))
            for score in scores
        ]
        return Finding(float(np.mean(scores)), marks)


def wrist(score=0.2, shows=None, bone=True, pixels=RAMP, at=0, found_with=1):
    """With `shows`, the finder is sure of that view."""
    found = KnownWrist(
        30, 30, 90, 40, shows or AP, shows is not None, score=found_with, p_fracture=score
    )
    box = np.array([20, 20, 40, 40.0]) if bone else None
    return Excerpt(pixels, Affine.similarity((at, 0)), found, box)


def image(view, *wrists):
    return SearchedImage(view, list(wrists))


def assess(*images, views=()):
    return Pipeline(AnnotatedLocalizer(), MeanScore(*views)).assess(images)


NO_BONE = wrist(bone=False)
NOISE = np.random.default_rng(0).integers(0, 999, (60, 60), np.uint16)


@pytest.mark.parametrize(
    ("images", "status", "reason", "used"),
    [
        ([image(AP, wrist()), image(LA, wrist())], "ok", "", [1, 1]),
        ([image(AP, wrist()), image(AP, wrist()), image(LA, wrist())], "ok", "", [1, 1, 1]),
        ([image(AP, wrist())], "single_view", "no LA image", [1]),
        ([image(AP, wrist()), image(AP, wrist())], "single_view", "no LA image", [1, 1]),
        ([image(AP, NO_BONE), image(LA, wrist())], "single_view", "AP: no bone found", [0, 1]),
        (
            [image(AP), image(AP, wrist()), image(LA, wrist())],
            "partial",
            "AP: no wrist found",
            [0, 1, 1],
        ),
        (
            [image(AP, wrist()), image(LA, wrist()), image(OBL, wrist())],
            "ok",
            "OBL: left out, as the model was not trained on OBL",
            [1, 1, 0],
        ),
        (
            [image(OBL, wrist())],
            "not_assessed",
            "OBL: left out, as the model was not trained on OBL; no AP or LA image",
            [0],
        ),
        ([image(AP), image(LA)], "not_assessed", "AP: no wrist found; LA: no wrist found", [0, 0]),
        (
            [image(AP, wrist(pixels=NOISE)), image(LA, wrist(pixels=0 * RAMP))],
            "not_assessed",
            "AP: only noise; LA: a flat region",
            [0, 0],
        ),
        (
            [image(AP, wrist(), NO_BONE), image(LA, wrist())],
            "not_assessed",
            "AP: 2 wrists, no bone found",
            [0, 0],
        ),
        ([image(None, wrist())], "not_assessed", "an image: its view is not known", [0]),
        (
            [image(AP, wrist()), image(None, wrist(shows=LA))],
            "ok",
            "LA: no view is stated, and the finder sees LA",
            [1, 1],
        ),
        ([image(AP, wrist(shows=OBL)), image(LA, wrist(shows=OBL))], "ok", "", [1, 1]),
    ],
)
def test_the_status_says_what_the_answer_rests_on(images, status, reason, used):
    for order in permutations(range(len(images))):
        answer = assess(*(images[at] for at in order))
        assert (answer.status, answer.reason) == (status, reason)
        assert [marks.used for marks in answer.images] == [used[at] for at in order]
        assert (answer.p_fracture is None) == (status == "not_assessed")


def test_an_untrained_view_changes_no_probability_and_has_no_rows():
    answer = assess(image(AP, wrist(0.2)), image(OBL, wrist(0.9)), image(AP, wrist(0.4)))
    assert answer.p_fracture == pytest.approx(0.3)
    assert list(answer.marks) == ["AP", "OBL", "AP 2"]
    boxes = tabulate([NamedAnswer("s", ["a", "b", "c"], answer)]).boxes
    assert list(boxes.path + boxes.kind) == ["abone", "afracture", "cbone", "cfracture"]


def test_swapped_views_are_read_as_they_are_and_never_ok():
    answer = assess(image(AP, wrist(shows=LA)), image(LA, wrist(shows=AP)))
    assert (answer.status, [marks.view for marks in answer.images]) == ("view_in_doubt", [LA, AP])
    assert "stated as AP, but shows LA" in answer.reason
    assert assess(image(AP, wrist(shows=LA)), views=[AP]).status == "not_assessed"


@pytest.mark.parametrize("scores", [(0.1, 0.9), (0.9, 0.1)])
def test_of_several_wrists_the_highest_probability_answers_and_all_are_marked(scores):
    both = wrist(scores[0]), wrist(scores[1], at=100)
    answer = assess(image(AP, *both), image(LA, wrist(0.1)))
    assert (answer.status, answer.reason) == ("several_wrists", "AP: 2 wrists")
    assert answer.p_fracture == 0.9
    assert answer.images[0].bones[:, 0].tolist() == [30, 130]
    assert answer.images[0].fractures[0, 0] == (130 if scores[1] > 0.5 else 30)


@pytest.mark.parametrize(
    ("found_with", "expected"), [(0.6, 0.1), (0.6003, 0.1016), (0.675, 0.5), (0.75, 0.9)]
)
def test_a_doubtful_further_wrist_comes_in_without_a_jump(found_with, expected):
    both = wrist(0.1), wrist(0.9, at=100, found_with=found_with)
    answer = assess(image(AP, *both), image(LA, wrist(0.1)))
    assert answer.p_fracture == pytest.approx(expected)
    assert answer.status == "several_wrists" and len(answer.images[0].bones) == 2


def test_the_same_sightings_are_assessed_once():
    method = Mock(wraps=MeanScore(), views=(AP, LA))
    images = image(AP, wrist(0.9), wrist(0.1, found_with=0.7)), image(LA, wrist(0.1))
    Pipeline(AnnotatedLocalizer(), method).assess(images)
    assert sorted(len(call.args[0]) for call in method.assess.mock_calls) == [1, 1, 2]


def test_the_best_wrist_of_an_image_counts_in_full_however_doubtful():
    answer = assess(image(AP, wrist(0.9, found_with=0.6)), image(LA, wrist(0.1)))
    assert answer.p_fracture == pytest.approx(0.5)


def test_two_views_on_one_plate_are_one_study():
    answer = assess(image(AP, wrist(0.2, AP), wrist(0.6, LA, at=100)))
    assert (answer.status, answer.reason) == ("several_wrists", "AP: 2 wrists")
    assert answer.p_fracture == pytest.approx(0.4)


def test_a_wrist_in_an_untrained_view_leaves_its_plate_unexamined():
    answer = assess(image(AP, wrist(0.1, AP), wrist(0.9, LA)), views=[AP])
    assert (answer.status, answer.p_fracture) == ("not_assessed", None)


def test_a_probability_that_is_no_number_is_no_answer():
    assert assess(image(AP, wrist(np.nan))).status == "not_assessed"


def test_no_fracture_keeps_no_box_and_a_fracture_those_in_its_bone():
    answer = assess(image(AP, wrist(0.8)), image(LA, wrist(0.4)))
    counts = [
        (decided.decision, [len(marks.fractures) for marks in decided.images])
        for decided in (answer.decided(Thresholds(study, 0.5)) for study in (0.5, 0.7))
    ]
    assert counts == [(True, [1, 0]), (False, [0, 0])]


def model(finder):
    pipeline = Pipeline(WristLocalizer(), MeanScore(), Calibration(1, np.log(3)))
    return Model(finder, [pipeline], Thresholds(), Card(synthetic=True))


def test_the_python_call_calibrates_and_takes_at_most_12_images():
    call = model(FixedFinder(replace(wrist(0.5).wrist, view_is_sure=True))).predict
    images = [np.roll(RAMP, number, axis=0) for number in range(13)]
    answer = call(images=images[:12])
    assert (answer.p_fracture, answer.decision) == (pytest.approx(0.75), True)
    refused = call(images=images)
    assert (refused.status, refused.decision) == ("not_assessed", None)
    assert "1 to 12 images" in refused.reason


def test_what_is_no_wrist_is_not_assessed():
    answer = model(FixedFinder()).assess([Image(RAMP, AP)]).decided(Thresholds())
    assert (answer.status, answer.decision) == ("not_assessed", None)
    assert "no wrist found" in answer.reason
