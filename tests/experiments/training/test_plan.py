from dataclasses import replace

import numpy as np
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.images.image import View
from experiments.training.learner import sighted_studies
from experiments.training.plan import fit_jitter
from lightning_modules.stage1.localizers import AnnotatedLocalizer, WristLocalizer
from tests.helpers import configure, edit_table
from tests.stubs import CohortFinder


class ShakyLocalizer:
    kind, rng = "one_stage", np.random.default_rng(0)

    def locate(self, excerpt):
        bone = excerpt.labelled_bone
        error = self.rng.normal(0, 0.12, 2) * (bone[2:] - bone[:2]).max()
        return np.append(bone + np.tile(error, 2), 1)[None]


def test_jitter_follows_stage_1s_error(phantoms):
    stage2, cohort = configure("recipe=paper")[0].stage2, load_cohort(phantoms, 3)
    assert fit_jitter(stage2, cohort, AnnotatedLocalizer()) == (0, 0)
    assert fit_jitter(stage2, cohort, ShakyLocalizer()).shift == pytest.approx(0.1, abs=0.04)


def test_stage_1_crops_training_images_whose_bone_is_blank(phantoms, cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.study.isin(["phantom0000", "phantom0001"]), UPRIGHT_COLUMNS] = ""
    finder = CohortFinder(phantoms)
    cohort = load_cohort(cohort_dir, 3, finder=finder)

    def sighted(localizer):
        studies = sighted_studies(cohort, cohort.images[:6], localizer, [View.AP])
        return {study.name[-1]: study.sightings[0].excerpt.wrist for study in studies}

    assert list(sighted(AnnotatedLocalizer())) == ["2"]
    assert list(sighted(WristLocalizer())) == ["0", "1", "2"]
    # Of two wrists, only a fracture box can say which is meant.
    for wrists in finder.wrists.values():
        wrists.insert(0, replace(wrists[0], y=wrists[0].y - 0.7 * wrists[0].size, direction=7))
    assert {name: wrist.direction for name, wrist in sighted(WristLocalizer()).items()} == {
        "0": 90,
        "2": 90,
    }
