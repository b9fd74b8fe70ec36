"""One fold, from the cohort's files to its result folder."""

import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.atomic import claim, staged
from datamodules.bones import labelled_bones
from datamodules.boxes import UPRIGHT_COLUMNS
from datamodules.coco_export import write_coco
from datamodules.cohort import Cohort, load_cohort
from datamodules.errors import InputError
from datamodules.folds import Part
from datamodules.phantom import write_phantom_cohort
from experiments.reporting.page import write_fold_page
from experiments.results import (
    COCO,
    DETAILS,
    METRICS,
    REPORT,
    FoldResult,
    differences,
    read_result,
    write_result,
)
from experiments.settings import RunSettings
from experiments.train_stage1 import obtain_localizer
from experiments.train_stage2 import choose_crop_format, train_detector
from lightning_modules.bundle import save_bundle
from lightning_modules.evaluation.metrics import evaluate
from lightning_modules.evaluation.tables import Truth
from lightning_modules.evaluation.thresholds import choose_thresholds
from lightning_modules.localizers.detector import LocalizerKind, require_detectron2
from lightning_modules.pipeline import Pipeline, locate_bones
from lightning_modules.pretrained import fetch_weights


def run_fold(settings: RunSettings, config: dict[str, Any]) -> FoldResult:
    """Train and test the fold, unless it is finished. `config` is `settings` as plain data."""
    if settings.localizer == LocalizerKind.FASTER_RCNN:
        require_detectron2()
    cohort = _load(settings)
    folder = settings.fold_folder
    with claim(folder):
        if (finished := _finished(folder, settings.overwrite, config, cohort)) is not None:
            print(f"{folder} is finished already. Pass overwrite=true to train it again.")
            return finished
        with staged(folder) as scratch:
            result = _train_and_test(settings, config, cohort, scratch)
            write_result(result, scratch)
            write_coco(result.test.decided(result.thresholds).boxes, cohort, scratch / COCO)
            write_fold_page(result, cohort.pictures, scratch / REPORT)
    return result


def _load(settings: RunSettings) -> Cohort:
    root = settings.data
    if root is None:
        print("No data= given: using drawn phantoms. All figures are SYNTHETIC.")
        studies, height = settings.phantom.studies, settings.phantom.height
        root = write_phantom_cohort(settings.out / f"phantom-{studies}x{height}", studies, height)
    cohort = load_cohort(root, settings.fold)
    counts = ", ".join(f"{cohort.part(part).study.nunique()} {part}" for part in Part)
    print(f"Fold {settings.fold}, recipe={settings.recipe}; studies: {counts}")
    if copies := ", ".join(cohort.images.patient[cohort.parts.isna()].unique()):
        print(f"Patients left out, because they have a copy of a test picture: {copies}")
    if cohort.unlabelled:
        print(f"Studies left out, because fractured is empty: {cohort.unlabelled}")
    return cohort


def _finished(
    folder: Path, overwrite: bool, config: dict[str, Any], cohort: Cohort
) -> FoldResult | None:
    if not (folder / METRICS).is_file():
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and is no result. Move it, or choose another out=.")
        return None
    result = read_result(folder)  # also with overwrite: only our own results are ever replaced
    if overwrite:
        return None
    if changed := differences(result, config, cohort.content_hash):
        listed = "\n  ".join(changed)
        raise InputError(
            f"{folder} holds a finished run that differs from this one:\n  {listed}\n"
            "Choose another out=, or pass overwrite=true to replace it."
        )
    return result


def _train_and_test(
    settings: RunSettings, config: dict[str, Any], cohort: Cohort, folder: Path
) -> FoldResult:
    started, stage2, pictures = time.monotonic(), settings.stage2, cohort.pictures
    training, validation, test = map(cohort.part, Part)
    # Fetched first, so that missing weights do not stop the run after stage 1 has trained.
    weights = fetch_weights(stage2.architecture.backbone, stage2.weights, "stage2")

    localizer = obtain_localizer(settings, cohort)
    unlabelled = training[training[UPRIGHT_COLUMNS].isna().any(axis=1)]
    located = locate_bones(localizer, pd.concat([unlabelled, validation]), pictures)
    crop_format = choose_crop_format(stage2.crop, cohort)
    detector, training_facts = train_detector(
        settings, cohort, located, crop_format, weights, folder / DETAILS / "curves"
    )

    truth = Truth(cohort.images, cohort.fractures)
    pipeline = Pipeline(localizer, detector, crop_format, stage2.views)
    on_validation = pipeline.predict(validation, pictures, located)
    thresholds = choose_thresholds(on_validation, truth, settings.hit_iou)
    save_bundle(replace(pipeline, thresholds=thresholds), folder / "model", cohort.synthetic)

    on_test = pipeline.predict(test, pictures)
    bones = labelled_bones(test)
    with_true_crop = test[test.study.isin(test.study[bones.index])]
    on_true_crops = pipeline.predict(with_true_crop, pictures, bones)
    metrics = {
        "fold": settings.fold,
        "synthetic": cohort.synthetic,
        "cohort_hash": cohort.content_hash,
        "thresholds": asdict(thresholds),
        **evaluate(
            on_test.decided(thresholds), on_true_crops.decided(thresholds), truth, settings.hit_iou
        ),
        "training": {
            **training_facts,
            "device": settings.trainer.device,
            "precision": settings.trainer.training_precision,
            "seconds": round(time.monotonic() - started),
        },
    }
    return FoldResult(config, metrics, truth, on_test, on_validation, on_true_crops)
