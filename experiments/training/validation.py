"""From a trained method to a model: its partner, calibration and thresholds.

All of it rests on held-out answers that take the same path as a test study's.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from datamodules.cohort.cohort import Cohort
from experiments.training.learner import Trained
from experiments.training.settings import RunSettings
from lightning_modules.bundle import BUILTIN, load_bundle
from lightning_modules.evaluation.calibration import calibrate_on
from lightning_modules.evaluation.choosing import choose_thresholds
from lightning_modules.evaluation.curves import Roc
from lightning_modules.evaluation.tables import Predictions, Thresholds, Truth
from lightning_modules.evaluation.thresholds import HeldOut
from lightning_modules.inference.answers import NamedAnswer, tabulate
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model, image_digest
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.inference.protocols import Localizer, Method
from lightning_modules.stage2.blend import OWN, PARTNER, Blend, Partner
from lightning_modules.stage2.method import NetworkMethod

# The built-in model finds any fracture of the wrist, so it cannot speak for one small bone.
_MIN_BONE_SHARE = 0.6  # of the wrist's size
_MIN_PARTNER_AUC = 0.7
_AUC_NOISE = 0.01
log = logging.getLogger(__name__)


def validate(
    settings: RunSettings, cohort: Cohort, localizer: Localizer, trained: Trained
) -> tuple[Model, Predictions]:
    """It adds to `trained.facts` whether the built-in model has joined."""
    truth, known = Truth(cohort.images, cohort.fractures), cohort.known()
    labels = known.groupby("study").fractured.first()
    card = Card(
        synthetic=cohort.synthetic,
        recipe=settings.recipe,
        cohort_hash=cohort.content_hash,
        folds=(settings.fold,),
        studies=len(labels),
        fractured=int(labels.sum()),
        target_sensitivity=settings.sensitivity,
    )
    seen = frozenset(image_digest(cohort.fingerprints[path]) for path in known.path)

    def raw_model(method: Method) -> Model:
        return Model(cohort.store.finder, [Pipeline(localizer, method)], Thresholds(), card)

    def answers(held_out: list[tuple[Method, pd.DataFrame]]) -> list[NamedAnswer]:
        parts = (raw_model(method).assess_cohort(rows, cohort.store) for method, rows in held_out)
        return sorted((named for part in parts for named in part), key=lambda named: named.study)

    method, held = trained.method, None
    if (builtin := _possible_partner(settings, cohort, trained)) is not None:
        partner = Partner(_networks(builtin.members[0].method))
        blended = answers(
            [(Blend(_networks(own), partner), rows) for own, rows in trained.held_out]
        )
        if _favours_partner(blended, labels):
            method, held, seen = Blend(_networks(method), partner), blended, seen | builtin.seen
    trained.facts["builtin"] = held is not None
    validation = tabulate(answers(trained.held_out) if held is None else held)

    calibration = calibrate_on(validation, truth)
    validation = validation.calibrated(calibration)
    model = Model(
        cohort.store.finder,
        [Pipeline(localizer, method, calibration)],
        choose_thresholds(validation, truth, settings.hit_iou, settings.sensitivity),
        replace(card, held_out=HeldOut.of(validation, truth)),
        seen,
    )
    return model, validation


def _networks(method: Method) -> NetworkMethod:
    assert isinstance(method, NetworkMethod)
    return method


def _possible_partner(settings: RunSettings, cohort: Cohort, trained: Trained) -> Model | None:
    if settings.stage2 is None or not settings.stage2.builtin:
        return None
    if trained.facts["bone_share"] < _MIN_BONE_SHARE:
        log.info("The built-in model stays out: it reads whole wrists, and this bone is not one.")
        return None
    builtin = load_bundle(BUILTIN, settings.trainer.device)
    if any(map(builtin.has_seen, cohort.fingerprints.values())):
        log.info("The built-in model stays out: it has learnt from images of this cohort.")
        return None
    return builtin


def _favours_partner(blended: list[NamedAnswer], labels: pd.Series) -> bool:
    """It must tell this cohort's classes apart by itself, and cost the committee nothing."""
    assessed = [named for named in blended if named.answer.p_fracture is not None]
    fractured = labels[[named.study for named in assessed]].to_numpy()
    if len(set(fractured)) < 2:
        return False
    scores = [(a.members[OWN], a.members[PARTNER], a.p_fracture) for _, _, a in assessed]
    own, partner, both = (float(Roc(fractured, column).area()) for column in np.array(scores).T)
    joins = partner >= _MIN_PARTNER_AUC and both >= own - _AUC_NOISE
    log.info(
        f"The built-in model {'joins' if joins else 'stays out'}. Validation AUC: {own:.3f} "
        f"without it, {partner:.3f} alone, {both:.3f} together."
    )
    return joins
