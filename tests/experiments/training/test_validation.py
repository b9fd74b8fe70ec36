"""Whether the built-in model joins a cohort's own networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.cohort import load_cohort
from experiments.results.models import find_model
from experiments.training import validation
from experiments.training.learner import Trained
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.answers import Answer, Finding, Marks, NamedAnswer
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model, image_digest
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage1.localizers import WristLocalizer
from lightning_modules.stage2.blend import Blend
from lightning_modules.stage2.method import NetworkMethod
from lightning_modules.stage2.spec import NetworkSpec, Plan
from tests.helpers import configure, pair, quick_run
from tests.stubs import CohortFinder


class Guesser(NetworkMethod):
    """Its logit is the label times its skill, plus noise. The wrist's score tells it the study."""

    def __init__(self, labels, skill, seed):
        super().__init__(NetworkSpec(None, Plan(None, [], [], ["AP", "LA"], False), None), None)
        logits = skill * (labels - 0.5) + np.random.default_rng(seed).normal(size=len(labels))
        self.probabilities = 1 / (1 + np.exp(-logits))

    def assess(self, sightings, side):
        study = sightings[0].excerpt.wrist.score
        return Finding(self.probabilities[study], [Marks()] * len(sightings))


@pytest.fixture(scope="module")
def cohort(phantoms, tmp_path_factory):
    finder = CohortFinder(phantoms)
    for path, [wrist] in finder.wrists.items():
        finder.wrists[path] = [replace(wrist, score=int(path[-11:-7]))]
    return load_cohort(phantoms, 3, tmp_path_factory.mktemp("arrays"), finder)


@pytest.mark.parametrize(
    ("own", "partner", "bone_share", "knows_cohort", "joins"),
    [
        (1.5, 3, 1, False, True),
        (1.5, 3, 0.3, False, False),  # a scaphoid
        (1.5, 3, 1, True, False),
        (0, -1, 1, False, False),  # it cannot tell these classes apart
    ],
)
def test_it_joins_only_for_whole_wrists_that_are_new_to_it_and_where_it_helps(
    cohort, monkeypatch, own, partner, bone_share, knows_cohort, joins
):
    labels = cohort.images.groupby("study").fractured.first().to_numpy()
    test_image = cohort.fingerprints[cohort.part("test").path.iloc[0]]
    seen = frozenset([image_digest(test_image) if knows_cohort else 7])
    members = [Pipeline(WristLocalizer(), Guesser(labels, partner, seed=0))]
    builtin = Model(None, members, Thresholds(), Card(synthetic=False), seen)
    monkeypatch.setattr(validation, "load_bundle", lambda *_: builtin)

    method = Guesser(labels, own, seed=1)
    trained = Trained(method, [(method, cohort.known())], {"bone_share": bone_share})
    settings, _ = configure("recipe=best", "data=x", "fold=3")
    model, answers = validation.validate(settings, cohort, WristLocalizer(), trained)
    assert isinstance(model.members[0].method, Blend) == trained.facts["builtin"] == joins
    assert (seen <= model.seen) == joins
    again = [named.answer.p_fracture for named in model.assess_cohort(cohort.known(), cohort.store)]
    np.testing.assert_allclose(answers.studies.p_fracture, again)


def test_a_fair_partner_stays_out_where_it_costs_the_committee():
    labels = pd.Series([0, 0, 0, 0, 1, 1, 1, 1])
    own, partner = np.arange(8.0), np.array([0, 0, 0, 20, 10, 10, 10, 10.0])  # AUCs of 1 and 0.75

    def favoured(own):
        answers = [
            Answer("ok", "", ours + theirs, members={"own": ours, "partner": theirs})
            for ours, theirs in zip(own, partner, strict=True)
        ]
        return validation._favours_partner(
            [NamedAnswer(n, [], a) for n, a in enumerate(answers)], labels
        )

    assert (favoured(own), favoured(0 * own)) == (False, True)


def test_with_the_shipped_finder_and_partner_folds_are_stored_whole_and_make_an_ensemble(
    phantoms, tmp_path, monkeypatch
):
    monkeypatch.setattr(validation, "_favours_partner", lambda *_: True)
    settings = "recipe=best", "stage2.inner_folds=0", "stage2.mirror=false"
    *_, result = (
        quick_run(phantoms, tmp_path, *settings, f"fold={fold}", localizer="wrist")
        for fold in (2, 3)
    )
    assert result.metrics["training"]["builtin"]
    assert result.test.studies.p_fracture.notna().all()
    files, ensemble = pair(phantoms, 3), find_model(tmp_path)
    two, three = (find_model(tmp_path / f"fold{fold}").predict(*files) for fold in (2, 3))
    assert three.p_fracture == pytest.approx(result.test.studies.p_fracture[0], abs=1e-4)
    expected = (two.p_fracture + three.p_fracture) / 2
    assert ensemble.predict(*files).p_fracture == pytest.approx(expected)
    assert len({id(member.method.partner) for member in ensemble.members}) == 1
