"""One fold, from the cohort's files to its result folder."""

import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from callbacks.tracking import Tracker
from datamodules.cohort.coco_export import write_coco
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.storage.atomic import claim, staged
from experiments.reporting.page import write_fold_page
from experiments.results.folder import COCO, DETAILS, MODEL, FoldResult, write_result
from experiments.results.scoring import score_model
from experiments.training import tracked
from experiments.training.fold_state import finished_result, load_fold, open_work_folder
from experiments.training.initial import initial_pipeline
from experiments.training.settings import RunSettings
from experiments.training.stage1 import fit_familiarity, obtain_localizer
from experiments.training.stage2 import train_network
from experiments.training.texture import ORIGINAL_PIXELS, train_texture_method
from experiments.training.trainer import CURVES
from lightning_modules.bundle import save_bundle
from lightning_modules.evaluation.calibration import calibrate_on
from lightning_modules.evaluation.choosing import choose_thresholds
from lightning_modules.evaluation.tables import Predictions, Thresholds, Truth
from lightning_modules.evaluation.thresholds import HeldOut
from lightning_modules.inference.answers import tabulate
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model, picture_digest
from lightning_modules.inference.pipeline import Pipeline, locate_bones
from lightning_modules.stage1.detector import LocalizerKind, require_detectron2
from lightning_modules.training.pretrained import Weights, fetch_weights


def run_fold(settings: RunSettings, config: dict[str, Any]) -> FoldResult:
    """Train and test the fold, or what is left of it. `config` is `settings` as plain data."""
    if settings.localizer == LocalizerKind.FASTER_RCNN:
        require_detectron2()
    cohort, folder, started = load_fold(settings), settings.fold_folder, time.monotonic()
    _introduce(settings, cohort)
    with claim(folder):
        if (finished := finished_result(settings, config, cohort)) is not None:
            print(f"{folder} is finished already. Pass overwrite=true to train it again.")
            return finished
        initial, seen_before = initial_pipeline(settings, cohort)
        work, run_id = open_work_folder(settings, config, cohort)
        with tracked.fold_run(settings, config, cohort, run_id) as tracker:
            pipeline, out_of_fold, facts = _train(settings, cohort, initial, work, tracker)
            model, validation = _validate(settings, cohort, pipeline, out_of_fold)
            model = replace(model, seen=model.seen | seen_before)
            answers, result = score_model(model, cohort, config, validation)
            facts["seconds"] = round(time.monotonic() - started)
            result.metrics.update(fold=settings.fold, training=facts)
            with staged(folder) as scratch:
                write_result(result, scratch)
                save_bundle(model, scratch / MODEL)
                write_coco(result.test.decided(result.thresholds).boxes, cohort, scratch / COCO)
                write_fold_page(f"Fold {settings.fold}", result, answers, cohort.pictures, scratch)
                for curves in work.glob(f"**/{CURVES}"):
                    target = scratch / DETAILS / curves.relative_to(work)
                    shutil.copytree(curves.parent, target.parent)
            shutil.rmtree(work)
            tracked.log_result(tracker, result, settings.wandb, answers, cohort.pictures)
    return result


def _introduce(settings: RunSettings, cohort: Cohort) -> None:
    if settings.data is None:
        print("No data= given: using drawn phantoms. All figures are SYNTHETIC.")
    counts = ", ".join(f"{cohort.part(part).study.nunique()} {part}" for part in Part)
    print(f"Fold {settings.fold}, recipe={settings.recipe}; studies: {counts}")
    if copies := ", ".join(cohort.images.patient[cohort.parts.isna()].unique()):
        print(f"Patients left out, because they have a copy of a test picture: {copies}")
    if cohort.unlabelled:
        print(f"Studies left out, because fractured is empty: {cohort.unlabelled}")


def _train(
    settings: RunSettings, cohort: Cohort, initial: Pipeline | None, work: Path, tracker: Tracker
) -> tuple[Pipeline, Predictions | None, dict[str, Any]]:
    """The pipeline, its out-of-fold predictions if it has any, and facts of its training."""
    stage2, training = settings.stage2, cohort.part(Part.TRAIN)
    # Fetched first, so that missing weights do not stop the run after stage 1 has trained.
    start: Pipeline | Weights | None = initial
    if stage2 and not initial:
        start = fetch_weights(stage2.architecture.backbone, stage2.weights, "stage2")
    localizer = obtain_localizer(settings, cohort, tracker, initial.localizer if initial else None)
    unlabelled = training[training[UPRIGHT_COLUMNS].isna().any(axis=1)]
    to_locate = pd.concat([unlabelled, cohort.part(Part.VALIDATION)])
    located = locate_bones(localizer, to_locate, cohort.pictures)
    familiarity = None if localizer is None else fit_familiarity(localizer, cohort, located)
    if stage2:
        network, crop_format, inner, facts = train_network(
            settings, stage2, cohort, located, start, work, tracker
        )
        return Pipeline(localizer, familiarity, network, crop_format, stage2.views), inner, facts
    if settings.texture is None:
        raise InputError("stage2=null leaves nothing to train. Choose a recipe=.")
    texture, inner, facts = train_texture_method(settings.texture, cohort, located)
    views = sorted({member.view for member in texture.spec.members})
    return Pipeline(localizer, familiarity, texture, ORIGINAL_PIXELS, views), inner, facts


def _validate(
    settings: RunSettings, cohort: Cohort, pipeline: Pipeline, validation: Predictions | None
) -> tuple[Model, Predictions]:
    """Calibrate and set the thresholds: on `validation`, or else on the validation patients."""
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
    if validation is None:
        raw = Model([pipeline], Thresholds(), card)
        validation = tabulate(raw.assess_cohort(cohort.part(Part.VALIDATION), cohort.pictures))
    calibration = calibrate_on(validation, truth)
    validation = validation.calibrated(calibration)
    model = Model(
        [replace(pipeline, calibration=calibration)],
        choose_thresholds(validation, truth, settings.hit_iou, settings.sensitivity),
        replace(card, held_out=HeldOut.of(validation, truth)),
        frozenset(picture_digest(cohort.fingerprints[path]) for path in known.path),
    )
    return model, validation
