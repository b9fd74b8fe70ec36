"""Whole radiographs with their bone boxes, for stage 1."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.geometry.boxes import UPRIGHT_COLUMNS, to_corners, upright_box, upright_to_rotated
from datamodules.images.contrast import equalize
from datamodules.images.store import map_in_threads
from datamodules.loaders.augmentation import Augmentation
from datamodules.loaders.sampling import TrainingStream

CLAHE_TILES = 8
MIN_LONG_SIDE = 128
_WINDOWS_ON_THE_BONE = 2 / 3  # the others fall anywhere, to show what is no bone


@dataclass(frozen=True)
class PictureFormat:
    """Stage 1's input: scaled to fit long_side × short_side, either way up, with square pixels."""

    long_side: int
    short_side: int
    clahe_clip: float | None

    def prepare(self, pixels: np.ndarray, abreast: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the uint8 input, and the factors (4,) that take an upright box onto it.

        It is scaled as if it were `abreast` pictures side by side.
        """
        sides = pixels.shape[0], pixels.shape[1] / abreast
        zoom = min(self.long_side / max(sides), self.short_side / min(sides))
        resized, factors = _resize(pixels, zoom)
        return equalize(resized, self.clahe_clip, CLAHE_TILES), factors


def fit_long_side(cohort: Cohort, bone_pixels: int, limit: int) -> int:
    """The long side, a multiple of 32, that gives the median training bone `bone_pixels`."""
    labelled = _labelled_training_pictures(cohort)
    bone_sides = upright_to_rotated(labelled[UPRIGHT_COLUMNS].to_numpy())[:, 2:4].max(axis=1)
    share = np.median(bone_sides / cohort.sizes.loc[labelled.path].max(axis=1))
    return min(max(32 * round(bone_pixels / share / 32), MIN_LONG_SIDE), limit)


class WholePictureDataModule(pl.LightningDataModule):
    """Serves lists of (uint8 picture H×W, bone boxes N×4) from the labelled training pictures.

    With a `window`, it serves squares of that size from them, of which some hold no bone.
    """

    def __init__(
        self,
        cohort: Cohort,
        *,
        picture_format: PictureFormat,
        augmentation: Augmentation,
        window: int | None,
        steps: int,
        batch_size: int,
        seed: int,
        workers: int = 0,
    ) -> None:
        super().__init__()
        self.augmentation, self.batch_size, self.workers = augmentation, batch_size, workers
        self.window = window
        labelled = _labelled_training_pictures(cohort)
        self.bones = labelled[UPRIGHT_COLUMNS].to_numpy()
        self.prepared = map_in_threads(
            lambda path: picture_format.prepare(cohort.pictures[path]),
            list(labelled.path),
            "Scaling pictures",
        )
        self.stream = TrainingStream(
            self._sample, np.arange(len(labelled)), steps * batch_size, seed
        )

    def train_dataloader(self) -> DataLoader:
        return self.stream.batches(self.batch_size, list, self.workers, self.trainer)

    def _sample(self, index: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        grey, factors = self.prepared[index]
        grey, zoom_factors = _resize(grey, self.augmentation.draw_zoom(rng))
        bone = upright_to_rotated(self.bones[index : index + 1] * factors * zoom_factors)
        grey, bone = _turn(grey, bone, self.augmentation.draw_degrees(rng))
        grey, bone = self.augmentation.flip_and_shade(grey, bone, rng)
        upright = upright_box(to_corners(bone))
        if self.window is not None:
            grey, upright = _cut_window(grey, upright, self.window, rng)
        return torch.from_numpy(grey), torch.from_numpy(upright).float()


def _labelled_training_pictures(cohort: Cohort) -> pd.DataFrame:
    return cohort.part(Part.TRAIN).dropna(subset=UPRIGHT_COLUMNS)


def _turn(grey: np.ndarray, bone: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """Turn about the bone (1, 5). Its new upright box bounds the ellipse inside the old one.

    A box round the turned corners would be up to 41% too large.
    """
    matrix = cv2.getRotationMatrix2D(tuple(bone[0, :2] - 0.5), degrees, 1)
    sides = np.linalg.norm(matrix[:, :2] * bone[0, 2:4], axis=1)
    turned = cv2.warpAffine(grey, matrix, grey.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return turned, np.array([[*bone[0, :2], *sides, 0]])


def _cut_window(
    grey: np.ndarray, bone: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A random square, and the upright bone (1, 4) if its centre lies in it."""
    last = np.maximum(np.array(grey.shape[::-1]) - size, 0)
    bounds = np.array([[0, 0], last])
    if rng.random() < _WINDOWS_ON_THE_BONE:
        bounds = np.sort(np.clip([bone[0, 2:] - size, bone[0, :2]], 0, last), axis=0)
    x, y = rng.uniform(*bounds).round().astype(int)
    bone = bone - [x, y, x, y]
    centre = (bone[:, :2] + bone[:, 2:]) / 2
    inside = ((centre >= 0) & (centre <= size)).all(axis=1)
    return np.ascontiguousarray(grey[y : y + size, x : x + size]), bone[inside]


def _resize(pixels: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    height, width = pixels.shape
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    factors = np.tile([size[0] / width, size[1] / height], 2)
    return cv2.resize(pixels, size, interpolation=method), factors
