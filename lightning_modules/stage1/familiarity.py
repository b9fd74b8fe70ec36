"""The out-of-distribution check of models without a finder: is this bone like those in training?

Crops are described by stage 1's features, so every stage 2 on one localizer refuses the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datamodules.geometry.crops import BoneRegion, CropFormat
from lightning_modules.inference.protocols import BoneDetector

_CROP = CropFormat(size=96, margin=0.1, clahe_clip=2)
_PILES = 5
_USUAL_SHARE = 0.95
_FOREIGN_FACTOR = 1.5


def describe(detector: BoneDetector, pixels: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """A unit vector for the upright `bone`."""
    features = detector.describe(BoneRegion.cut(pixels, bone, _CROP).crop().grey)
    return features / max(np.linalg.norm(features), 1e-12)


class Familiarity(NamedTuple):
    """A Gaussian around the training bones, and the distance within which 95% of new ones lie."""

    mean: np.ndarray
    precision: np.ndarray
    usual_distance: np.ndarray  # a scalar

    @classmethod
    def fit(cls, descriptions: np.ndarray, patients: Sequence[str]) -> "Familiarity":
        """The limit comes from patients that are held out, since fitted ones lie closer."""
        piles = np.unique(patients, return_inverse=True)[1] % _PILES
        distances = [
            cls._gaussian(descriptions[piles != pile]).distance(descriptions[piles == pile])
            for pile in np.unique(piles)
        ]
        usual = np.array(np.quantile(np.concatenate(distances), _USUAL_SHARE))
        return cls._gaussian(descriptions)._replace(usual_distance=usual)

    @classmethod
    def _gaussian(cls, descriptions: np.ndarray) -> "Familiarity":
        from sklearn.covariance import LedoitWolf  # slow to import, and prediction does without

        estimate = LedoitWolf(store_precision=False).fit(descriptions.astype(float))
        ridge = 1e-9 * np.eye(descriptions.shape[1])  # for features that never vary
        return cls(estimate.location_, np.linalg.inv(estimate.covariance_ + ridge), np.array(1.0))

    def distance(self, descriptions: np.ndarray) -> np.ndarray:
        """Mahalanobis, along the last axis."""
        offsets = descriptions - self.mean
        return np.sqrt(((offsets @ self.precision) * offsets).sum(axis=-1).clip(min=0))

    def accepts(self, description: np.ndarray, confident: bool) -> bool:
        """An unusual bone passes only where stage 1 is sure of it, and a foreign one never."""
        limit = self.usual_distance * (_FOREIGN_FACTOR if confident else 1)
        return bool(self.distance(description) <= limit)
