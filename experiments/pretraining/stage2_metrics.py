"""The built-in model's metrics: on held-out crops to choose a recipe, and on `wrist-pairs`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from datamodules.cohort.cohort import Cohort
from datamodules.images.image import Image, View
from datamodules.images.radiograph import WHITE
from datamodules.loaders.batches import collate_studies
from datamodules.loaders.degradation import Degradation
from datamodules.loaders.fracture_patches import OutlinedImage, PatchShares
from experiments.pretraining.stage2_training import PatchStudies, Recipe
from lightning_modules.evaluation.curves import Roc
from lightning_modules.evaluation.metrics import ranked
from lightning_modules.evaluation.statistics import patient_weights, percentile_estimate
from lightning_modules.inference.model import Model
from lightning_modules.stage2.network import FractureNetwork

_HELD_OUT_SHARES = PatchShares(0.4, 0, 0.3, 0.15, 0.15)
_BATCHES, _BATCH_SIZE = 10, 50
_HALF_A_GREY_LEVEL = 0.5 * WHITE / 255


def held_out_metrics(network: FractureNetwork, images: list[OutlinedImage], recipe: Recipe) -> str:
    """The same places for every recipe, with no change of look."""
    plain = replace(recipe, shares=_HELD_OUT_SHARES, degradation=Degradation())
    studies, rng = PatchStudies(images, plain), np.random.default_rng(0)
    fractured, logits = [], []
    for _ in range(_BATCHES):
        batch = collate_studies([studies(number, rng) for number in range(_BATCH_SIZE)])
        with torch.inference_mode():
            found, _ = network.cpu()(batch["crops"], batch["study"], batch["view"], _BATCH_SIZE)
        fractured += batch["fractured"].tolist()
        logits += found.tolist()
    area = Roc(np.array(fractured), np.array(logits)).area()
    return f"AUC on {len(logits)} crops of {len(images)} held-out images: {area:.3f}"


def cohort_metrics(model: Model, cohort: Cohort) -> str:
    rng, rows = np.random.default_rng(0), []
    for _, study in cohort.images.groupby("study"):
        images = [replace(cohort.store[r.path], view=View(r.view)) for r in study.itertuples()]
        noisy = [_with_noise(image, rng) for image in images]
        rows.append([model.assess(version).p_fracture for version in (images, noisy)])
    studies = cohort.images.groupby("study").first()
    studies[["p_fracture", "noisy"]] = np.array(rows, float)
    moved = (studies["noisy"] - studies["p_fracture"]).abs()
    return "\n".join(
        [
            f"All studies: {_auc(studies)}",
            f"Without a cast: {_auc(studies[studies['cast'] == '0'])}",
            f"Not assessed: {studies['p_fracture'].isna().sum()}",
            f"Half a grey level of noise moves a probability by {moved.median():.3f} (median), "
            f"{moved.quantile(0.95):.3f} (95th percentile), and {moved.max():.3f} at most.",
        ]
    )


def _auc(studies: pd.DataFrame) -> str:
    fractured, scores = ranked(studies)
    numbers, patients = pd.factorize(studies["patient"])
    weights = patient_weights(numbers, len(patients))
    area, low, high = percentile_estimate(Roc(fractured, scores, weights).area())
    counts = f"{len(studies)} studies, {fractured.sum()} fractured"
    return f"AUC {area:.3f} (95% interval {low:.3f}–{high:.3f}; {counts})"


def _with_noise(image: Image, rng: np.random.Generator) -> Image:
    noisy = rng.normal(image.pixels, _HALF_A_GREY_LEVEL)
    return replace(image, pixels=noisy.clip(0, WHITE).round().astype(np.uint16))
