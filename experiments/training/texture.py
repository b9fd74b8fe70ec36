"""Train the texture method on a fold's training and validation patients."""

import math
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from datamodules.cohort.bones import prefer_labelled
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import inner_folds
from datamodules.cohort.studies import Status, locate_studies
from datamodules.geometry.crops import CropFormat
from experiments.training.settings import TextureSettings
from lightning_modules.evaluation.tables import Predictions
from lightning_modules.inference.answers import Answer, NamedAnswer, tabulate
from lightning_modules.texture.method import TextureClassifier, sample
from lightning_modules.texture.search import Cases, train_texture

ORIGINAL_PIXELS = CropFormat(size=2048, margin=0, clahe_clip=None)  # larger bones are shrunk


def train_texture_method(
    texture: TextureSettings, cohort: Cohort, located: pd.DataFrame
) -> tuple[TextureClassifier, Predictions, dict[str, Any]]:
    """Also gives the inner folds' predictions, which stand in for validation, and facts."""
    known, preset = cohort.known(), texture.preset
    bones = prefer_labelled(known, located)
    studies = locate_studies(known, bones, cohort.pictures, ORIGINAL_PIXELS, texture.views)
    by_study = known.assign(inner=inner_folds(known, texture.search.folds)).groupby("study").first()
    by_study = by_study.loc[[study.name for study in studies]]
    with threadpool_limits(1, "blas"):  # on matrices this small, threads only wait for each other
        samples = [
            sample(preset, {v: r for v, r in s.regions.items() if not preset.objection(r)}, s.side)
            for s in studies
        ]
        cases = Cases(samples, by_study.fractured.to_numpy(), by_study.inner.to_numpy())
        classifier, out_of_fold = train_texture(
            cases, preset, dict.fromkeys(texture.maps), texture.signed, texture.search
        )

    views = {member.view for member in classifier.spec.members}
    answers = []
    for study, seen, probability in zip(studies, samples, out_of_fold, strict=True):
        status = Status.OK if views <= set(seen) else Status.SINGLE_VIEW
        answer = Answer(status, study.reason, probability)
        if math.isnan(probability):
            answer = Answer(Status.NOT_ASSESSED, study.reason or "no usable region")
        answers.append(NamedAnswer(study.name, study.paths, answer))
    facts = {
        "studies": sum(named.answer.p_fracture is not None for named in answers),
        "classifier": classifier.spec.classifier,
        "rule": classifier.spec.rule,
    }
    print(
        f"Texture: {facts['studies']} studies in {' and '.join(sorted(views))}. The inner folds "
        f"chose the rule '{facts['rule']}' on {facts['classifier']}."
    )
    return classifier, tabulate(answers), facts
