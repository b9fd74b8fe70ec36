"""The built-in model's metrics: on held-out crops to choose a recipe, and on `wrist-pairs`."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import torch

from datamodules.cohort.cohort import Cohort
from datamodules.images.image import View
from datamodules.loaders.degradation import Degradation, with_noise
from datamodules.loaders.fracture_patches import OutlinedImage, PatchShares
from experiments.pretraining.stage2_training import PatchStudies, Recipe
from lightning_modules.evaluation.curves import Roc
from lightning_modules.evaluation.metrics import ranked
from lightning_modules.evaluation.statistics import patient_weights, percentile_estimate
from lightning_modules.inference.model import Model
from lightning_modules.stage2.network import FractureNetwork
from lightning_modules.training.arrays import device_of, exact_inference

_HELD_OUT_SHARES = PatchShares(0.4, 0, 0.3, 0.15, 0.15)
_BATCHES, _BATCH_SIZE = 30, 50
_COARSE_PIXELS = 48  # what a crop holds of a FracAtlas image at half its size


def held_out_metrics(network: FractureNetwork, images: list[OutlinedImage], recipe: Recipe) -> str:
    """The same places for every recipe: as they are, at half the resolution, and with noise."""
    plain = replace(recipe, shares=_HELD_OUT_SHARES, degradation=Degradation())
    patches, rng = PatchStudies(images, plain).patches, np.random.default_rng(0)
    drawn = [patches.draw(rng) for _ in range(_BATCHES * _BATCH_SIZE)]
    fractured, device = np.array([len(boxes) > 0 for _, boxes in drawn]), device_of(network)

    def logits(alter: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        crops = np.stack([recipe.crop.normalized(alter(grey)) for grey, _ in drawn])
        study = torch.arange(_BATCH_SIZE, device=device)
        with exact_inference():
            batches = torch.from_numpy(crops).to(device).split(_BATCH_SIZE)
            found = [
                network(batch, study, torch.zeros_like(study), _BATCH_SIZE)[0] for batch in batches
            ]
        return torch.cat(found).cpu().numpy()

    as_they_are, coarse, noisy = logits(np.asarray), logits(_coarse), logits(with_noise)
    moved = np.quantile(abs(noisy - as_they_are), 0.95)
    plain_auc, coarse_auc = (Roc(fractured, found).area() for found in (as_they_are, coarse))
    return (
        f"On {len(drawn)} crops of {len(images)} held-out images: AUC {plain_auc:.3f}, and "
        f"{coarse_auc:.3f} at half the resolution. Noise moves a logit by {moved:.3f} "
        "(95th percentile)."
    )


def _coarse(grey: np.ndarray) -> np.ndarray:
    small = cv2.resize(grey, (_COARSE_PIXELS, _COARSE_PIXELS), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, grey.shape[::-1])


def cohort_metrics(model: Model, cohort: Cohort) -> str:
    rows = []
    for _, study in cohort.images.groupby("study"):
        images = [replace(cohort.store[r.path], view=View(r.view)) for r in study.itertuples()]
        noisy = [replace(image, pixels=with_noise(image.pixels)) for image in images]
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
