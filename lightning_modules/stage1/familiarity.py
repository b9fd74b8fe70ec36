"""Whether a located bone is like those that the model was trained on.

Crops are described by stage 1's features, so every stage 2 on one localizer refuses the same.
"""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.covariance import LedoitWolf
from torch import Tensor, nn

from datamodules.geometry.crops import BoneRegion, CropFormat
from lightning_modules.stage1.module import BoneLocalizer

_CROP = CropFormat(size=96, margin=0.1, clahe_clip=2)
_PILES = 5
_USUAL_SHARE = 0.95
_FOREIGN_FACTOR = 1.5
_MIN_CORRELATION = 0.2  # between neighbouring pixels


def lack_of_structure(pixels: np.ndarray) -> str:
    """Why these pixels show no bone at all, or nothing. It needs no training."""
    if not np.ptp(pixels):
        return "a flat region"
    steps = np.diff(pixels.astype(np.float32), axis=1)
    is_noise = not steps.size or 1 - np.mean(steps**2) / (2 * pixels.var()) < _MIN_CORRELATION
    return "only noise" if is_noise else ""


@torch.inference_mode()
def describe(localizer: BoneLocalizer, pixels: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """A unit vector for the upright `bone`: the backbone's mean features at stride 16."""
    grey = torch.from_numpy(BoneRegion(pixels, bone, _CROP).crop().grey).to(localizer.device)
    features = localizer.detector.features(grey).mean(dim=(1, 2))
    return nn.functional.normalize(features, dim=0).cpu().numpy()


class Familiarity(nn.Module):
    """A Gaussian round the training bones, and the distance within which 95% of new ones lie."""

    mean: Tensor
    precision: Tensor
    usual_distance: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("precision", torch.eye(features))
        self.register_buffer("usual_distance", torch.tensor(1.0))

    @classmethod
    def fit(cls, descriptions: np.ndarray, patients: Sequence[str]) -> "Familiarity":
        """The limit comes from patients that are held out, since fitted ones lie closer."""
        piles = np.unique(patients, return_inverse=True)[1] % _PILES
        distances = [
            cls._gaussian(descriptions[piles != pile]).distance(descriptions[piles == pile])
            for pile in np.unique(piles)
        ]
        fitted = cls._gaussian(descriptions)
        fitted.usual_distance.fill_(np.quantile(np.concatenate(distances), _USUAL_SHARE))
        return fitted

    @classmethod
    def _gaussian(cls, descriptions: np.ndarray) -> "Familiarity":
        estimate = LedoitWolf(store_precision=False).fit(descriptions.astype(float))
        gaussian = cls(descriptions.shape[1])
        gaussian.mean.copy_(torch.from_numpy(estimate.location_))
        ridge = 1e-9 * np.eye(descriptions.shape[1])  # for features that never vary
        gaussian.precision.copy_(torch.from_numpy(np.linalg.inv(estimate.covariance_ + ridge)))
        return gaussian

    def distance(self, descriptions: np.ndarray) -> np.ndarray:
        """Mahalanobis, along the last axis."""
        offsets = torch.from_numpy(descriptions) - self.mean
        return ((offsets @ self.precision) * offsets).sum(dim=-1).clamp(min=0).sqrt().numpy()

    def accepts(self, description: np.ndarray, confident: bool) -> bool:
        """An unusual bone passes only where stage 1 is sure of it, and a foreign one never."""
        limit = self.usual_distance.item() * (_FOREIGN_FACTOR if confident else 1)
        return bool(self.distance(description) <= limit)
