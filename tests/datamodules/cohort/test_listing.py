from dataclasses import replace

import numpy as np
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.cohort.listing import list_studies
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from tests.stubs import CohortFinder

PATH = "images/phantom0000-AP.png"


def first_image(phantoms, finder, labelled):
    cohort = load_cohort(phantoms, 3, finder=finder)
    study = next(iter(list_studies(cohort.images[:8], cohort.store, labelled)))
    return study.images[0].excerpts, cohort.images.loc[0, UPRIGHT_COLUMNS].to_numpy(float)


def test_of_several_wrists_the_labelled_bone_says_which(phantoms):
    finder = CohortFinder(phantoms)
    [own] = finder.wrists[PATH]
    finder.wrists[PATH] = [replace(own, y=own.y - 0.5 * own.size, direction=7), own]
    [excerpt], bone = first_image(phantoms, finder, labelled=True)
    assert excerpt.wrist.direction == own.direction
    np.testing.assert_allclose(excerpt.to_image.upright_boxes(excerpt.labelled_bone), bone)
    both, _ = first_image(phantoms, finder, labelled=False)
    assert [excerpt.labelled_bone for excerpt in both] == [None, None]


def test_a_labelled_bone_that_the_finder_misses_gets_a_wrist_of_the_usual_size(phantoms):
    finder = CohortFinder(phantoms)
    [missed], finder.wrists[PATH] = finder.wrists[PATH], []
    [excerpt], _ = first_image(phantoms, finder, labelled=True)
    assert excerpt.wrist.size == pytest.approx(missed.size)
    np.testing.assert_allclose(excerpt.to_image.points(excerpt.wrist.centre), missed.centre)
    assert first_image(phantoms, finder, labelled=False)[0] == []
