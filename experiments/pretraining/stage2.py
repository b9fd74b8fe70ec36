"""Rebuilds the built-in model from the FracAtlas download: trains it, and calibrates it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.errors import CohortError
from datamodules.importers.fracatlas import import_fracatlas
from datamodules.importers.writer import write_tables
from datamodules.loaders.pretraining import is_held_out, pretraining_names, read_pretraining
from datamodules.storage.atomic import claim
from datamodules.storage.outputs import check_output, output_folder
from experiments.pretraining.stage2_metrics import cohort_metrics, held_out_metrics
from experiments.pretraining.stage2_training import Recipe, train
from experiments.training.setting_checks import validated
from lightning_modules.bundle import BUILTIN, load_bundle, save_bundle
from lightning_modules.evaluation.calibration import calibrate_on
from lightning_modules.evaluation.choosing import choose_thresholds
from lightning_modules.evaluation.tables import Thresholds, Truth
from lightning_modules.evaluation.thresholds import HeldOut
from lightning_modules.finder import builtin_finder
from lightning_modules.inference.answers import tabulate
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model, image_digest
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage1.localizers import WristLocalizer
from lightning_modules.stage2.committee import TorchCropReader
from lightning_modules.stage2.method import NetworkMethod

COMMAND = "pretrain"
NOTES = (
    "This built-in model detects wrist fractures, mostly of the distal radius. It learnt from "
    "low-resolution images of one public set, and is UNTESTED ON THE SCAPHOID.",
    "Its validation studies are wrist-pairs, from the same set. Calibration and threshold may not "
    "hold at another hospital.",
    "Images and fracture outlines: FracAtlas (Abedeen et al., Scientific Data 10:521, 2023; "
    "CC BY 4.0).",
)
_HIT_IOU = 0.3


def pretrain_stage2(images: Path, out: Path, settings: dict[str, Any]) -> str:
    """Writes the bundle into `out`, and returns its metrics."""
    recipe = validated(Recipe, settings)
    check_output(out / BUILTIN, COMMAND, overwrite=False)
    listed = read_pretraining(images, pretraining_names())
    held_out = [image for image in listed if recipe.hold_out and is_held_out(image.name)]
    training = [image for image in listed if image not in held_out]
    # Other settings train in another folder, so they never resume from this one's weights.
    folder = out / f"stage2-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    with claim(folder):
        network = train(training, recipe, folder)
    if recipe.hold_out:
        return held_out_metrics(network, held_out, recipe)

    method = NetworkMethod(recipe.spec, TorchCropReader(recipe.spec, [network]))
    seen = frozenset(image_digest(image.fingerprint) for image in training)
    card = Card(synthetic=False, recipe=BUILTIN, notes=NOTES)
    model = Model(builtin_finder(), [Pipeline(WristLocalizer(), method)], Thresholds(), card, seen)
    with _wrist_pairs(images) as cohort, output_folder(out / BUILTIN, COMMAND, False) as scratch:
        save_bundle(model, scratch, shipped=True)
        # Read back, so that the calibration is that of the rounded weights.
        model = calibrated(load_bundle(scratch), cohort)
        save_bundle(model, scratch, shipped=True)
    return "\n".join([*model.describe(), f"Bundle: {out / BUILTIN}"])


def score_stage2(images: Path) -> str:
    """Of the model that ships."""
    with _wrist_pairs(images) as cohort:
        return cohort_metrics(load_bundle(BUILTIN), cohort)


def calibrated(model: Model, cohort: Cohort) -> Model:
    """The cohort's images do not count as seen: a run on it may still take the network."""
    truth = Truth(cohort.images, cohort.fractures)
    raw = tabulate(model.assess_cohort(cohort.images, cohort.store))
    calibration = calibrate_on(raw, truth)
    answers = raw.calibrated(calibration)
    labels = cohort.images.groupby("study").fractured.first()
    card = replace(model.card, studies=len(labels), fractured=int(labels.sum()))
    return replace(
        model,
        members=[replace(model.members[0], calibration=calibration)],
        thresholds=choose_thresholds(answers, truth, _HIT_IOU, None),
        card=replace(card, held_out=HeldOut.of(answers, truth)),
    )


@contextmanager
def _wrist_pairs(images: Path) -> Iterator[Cohort]:
    draft = import_fracatlas(images.resolve())
    if draft.errors:
        raise CohortError(images, draft.errors)
    with TemporaryDirectory() as name:
        write_tables(draft, Path(name), Path(name), copy_images=True)
        yield load_cohort(Path(name), fold=None)
