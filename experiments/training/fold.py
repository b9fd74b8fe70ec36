"""One fold, from the cohort's files to its result folder."""

import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from callbacks.tracking import Tracker
from datamodules.cohort.coco_export import write_coco
from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.storage.atomic import claim
from datamodules.storage.outputs import check_output, output_folder
from experiments.reporting.page import write_fold_page
from experiments.results.folder import COCO, DETAILS, MODEL, FoldResult, write_result
from experiments.results.scoring import score_model, validated_result
from experiments.training import tracked
from experiments.training.fold_state import COMMAND, load_fold, open_work_folder, stored_result
from experiments.training.initial import Start
from experiments.training.inputs import identified
from experiments.training.preflight import check_fold
from experiments.training.settings import RunSettings
from experiments.training.stage1 import obtain_localizer
from experiments.training.stage2 import train_networks
from experiments.training.texture import train_texture
from experiments.training.trainer import CURVES
from experiments.training.validation import validate
from lightning_modules.bundle import load_bundle, save_bundle
from lightning_modules.evaluation.tables import Predictions
from lightning_modules.inference.answers import NamedAnswer
from lightning_modules.inference.model import Model

log = logging.getLogger(__name__)


def run_fold(asked: RunSettings) -> FoldResult:
    """Train and test the fold, or do what is left of that."""
    settings, cohort = load_fold(asked)
    config, folder = identified(settings), settings.fold_folder
    _introduce(settings, asked, cohort)
    with claim(folder):
        stored = stored_result(settings, config, cohort)
        if stored is not None and (stored.tested or not settings.test):
            log.info("%s is finished already. Pass overwrite=true to train it again.", folder)
            return stored if settings.test else stored.untested()
        check_output(folder, COMMAND, overwrite=True)
        start = check_fold(settings, cohort) if stored is None else Start()
        work, run_id = open_work_folder(settings, config, cohort)
        with tracked.fold_run(settings, config, cohort, run_id) as tracker:
            if stored is None:
                model, validation, facts = _train(settings, cohort, start, work, tracker)
            else:
                log.info("Testing the model that %s holds.", folder)
                model = load_bundle(folder / MODEL, settings.trainer.device)
                validation, facts = stored.validation, stored.metrics["training"]
            answers: list[NamedAnswer] = []
            if settings.test:
                answers, result = score_model(model, cohort, config, validation)
            else:
                result = validated_result(model, cohort, config, validation)
            result.metrics.update(fold=settings.fold, training=facts)
            if not settings.test:
                result = result.untested()
            with output_folder(folder, COMMAND, overwrite=True) as scratch:
                _write(result, model, answers, cohort, scratch)
                _copy_curves(work if stored is None else folder / DETAILS, scratch / DETAILS)
            shutil.rmtree(work)
            tracked.log_result(tracker, result, settings.wandb, answers, cohort.store)
    return result


def _introduce(settings: RunSettings, asked: RunSettings, cohort: Cohort) -> None:
    if settings.data is None:
        log.info("No data= given: using drawn phantoms. All results are SYNTHETIC.")
    counts = ", ".join(f"{cohort.part(part).study.nunique()} {part}" for part in Part)
    log.info("Fold %s, recipe=%s; studies: %s", settings.fold, settings.recipe, counts)
    if settings.localizer != asked.localizer:
        log.info("The cohort has no bone box, so the whole wrist is the bone: localizer=wrist.")
    if copies := ", ".join(cohort.images.patient[cohort.parts.isna()].unique()):
        log.info("Patients left out, because they have a copy of a test image: %s", copies)
    if cohort.unlabelled:
        log.info("Studies left out, because fractured is empty: %s", cohort.unlabelled)


def _train(
    settings: RunSettings, cohort: Cohort, start: Start, work: Path, tracker: Tracker
) -> tuple[Model, Predictions, dict[str, Any]]:
    """The model, its validation answers, and facts of its training."""
    started = time.monotonic()
    localizer = obtain_localizer(settings, cohort, start, tracker)
    if settings.stage2 is not None:
        trained = train_networks(settings, settings.stage2, cohort, localizer, start, work, tracker)
    else:
        assert settings.texture is not None
        trained = train_texture(settings.texture, cohort, localizer)
    model, validation = validate(settings, cohort, localizer, trained)
    facts = {**trained.facts, "seconds": round(time.monotonic() - started)}
    return replace(model, seen=model.seen | start.seen), validation, facts


def _write(
    result: FoldResult, model: Model, answers: list[NamedAnswer], cohort: Cohort, folder: Path
) -> None:
    write_result(result, folder)
    save_bundle(model, folder / MODEL)
    if result.tested:
        write_coco(result.test.decided(result.thresholds).boxes, cohort, folder / COCO)
    write_fold_page(f"Fold {result.fold}", result, answers, cohort.store, folder)


def _copy_curves(source: Path, target: Path) -> None:
    for curves in source.glob(f"**/{CURVES}"):
        shutil.copytree(curves.parent, (target / curves.relative_to(source)).parent)
