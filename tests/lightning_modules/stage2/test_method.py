"""From an image to a crop and back, with a reader that marks the bright bar in its crops."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.special import expit, logit

from datamodules.cohort.studies import Sighting
from datamodules.geometry.crops import CropFormat
from datamodules.geometry.excerpts import cut_excerpts
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import Image, View
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.inference.protocols import Detections
from lightning_modules.stage1.localizers import WristLocalizer
from lightning_modules.stage2.blend import Blend, Partner
from lightning_modules.stage2.method import NetworkMethod
from lightning_modules.stage2.spec import NetworkSpec, Plan
from tests.geometry import bright_blob, degrees_between, painted
from tests.stubs import FixedFinder

SPEC = NetworkSpec(None, Plan(CropFormat(96, 0.1, None), [], [], [View.AP], True), None)


def bar_reader(probability=0.3, seen=None):
    def read(crops, views):
        boxes = [[[*centre, 30, 8, angle, 0.25]] for centre, angle, _ in map(bright_blob, crops)]
        heat = [cv2.resize(crop / 255, (12, 12), interpolation=cv2.INTER_AREA) for crop in crops]
        if seen is not None:
            seen.extend(crops)
        return Detections(logit(probability), list(np.array(boxes)), np.array(heat))

    return read


def sighting(sides=1):
    image = Image(painted([110, 95, 40, 12, 20], 200))
    [excerpt] = cut_excerpts(image, FixedFinder(Wrist(100, 100, 90, 90)))
    return Sighting(View.AP, excerpt, excerpt.wrist.region(sides))


@pytest.mark.parametrize("seed", range(12))
def test_marks_come_back_in_the_original_pixels(seed):
    """In any pose, scale and polarity, and with pixels that are not square."""
    rng, seen = np.random.default_rng(seed), []
    size, direction, inverted = rng.choice([70, 200]), rng.uniform(-180, 180), bool(seed % 2)
    spacing = [(1, 1), (1, 1.5), (2, 1)][seed % 3]
    centre = rng.uniform(140, 160, 2)
    bar = [*(centre + rng.uniform(-0.15, 0.15, 2) * size), size / 2.5, size / 14, direction - 60]
    shape = (300 // np.array(spacing)).astype(int)
    stored = cv2.resize(painted(bar, 300), shape, interpolation=cv2.INTER_AREA)

    method = NetworkMethod(replace(SPEC, mirror=seed % 4 < 2), bar_reader(seen=seen))
    finder = FixedFinder(Wrist(*centre, direction, size, inverted=inverted))
    model = Model(finder, [Pipeline(WristLocalizer(), method)], Thresholds(), Card(True))
    [marks] = model.assess([Image(65535 - stored if inverted else stored, View.AP, spacing)]).images

    assert degrees_between(bright_blob(seen[0])[1], 30) < 1  # the crop is upright
    middle, angle, _ = bright_blob(stored)
    [box], [bone] = marks.fractures, marks.bones
    np.testing.assert_allclose(box[:2], middle, atol=0.4)
    assert degrees_between(box[4], angle) < 3
    np.testing.assert_allclose(bone[:2], centre / spacing)
    assert sorted(bone[2:4]) == pytest.approx(sorted(size / np.array(spacing)))
    hot = marks.heat_map.from_cells.points(bright_blob(marks.heat_map.values)[0])
    np.testing.assert_allclose(hot, middle, atol=size / 10 / 4)  # a quarter of a cell


@pytest.mark.parametrize(("probability", "score"), [(0.49, 0.25), (0.5, 0.75), (0.75, 1)])
def test_rescoring_counts_the_study_only_from_one_half_on(probability, score):
    method = NetworkMethod(replace(SPEC, rescoring=True), bar_reader(probability))
    assert method.assess([sighting()], "").marks[0].fractures[0, 5] == pytest.approx(score)


def test_a_model_that_learnt_no_boxes_draws_none():
    spec = replace(SPEC, plan=replace(SPEC.plan, boxes=False))
    assert not len(NetworkMethod(spec, bar_reader()).assess([sighting()], "").marks[0].fractures)


def test_a_blend_averages_logits_and_its_partner_reads_the_whole_wrist_once():
    seen, bone = [], sighting(sides=0.7)
    partner = Partner(NetworkMethod(SPEC, bar_reader(0.9, seen)))
    for own in (0.2, 0.6):  # two folds of an ensemble
        finding = Blend(NetworkMethod(SPEC, bar_reader(own)), partner).assess([bone], "")
        assert finding.probability == pytest.approx(expit((logit(own) + logit(0.9)) / 2))
        assert finding.marks[0].fractures[:, 5].tolist() == [0.25]
    [crop] = seen
    assert bright_blob(crop)[2] == pytest.approx(40 * 12 * (96 / 108) ** 2, rel=0.06)
