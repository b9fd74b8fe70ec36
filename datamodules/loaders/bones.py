"""The LightningDataModule of stage 1."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

from datamodules.geometry.boxes import to_corners, upright_box, upright_to_rotated
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import Framing, WristWindow
from datamodules.geometry.mapping import Affine
from datamodules.loaders.augmentation import Augmentation
from datamodules.loaders.sampling import TrainingStream
from datamodules.storage.cache import Shelved

_WINDOWS_ON_THE_BONE = 2 / 3  # the others fall anywhere, to show what is no bone
_ROOM = 1.5  # window sides that are kept of a wrist, to turn and shift in
_FINDER_ERROR = 0.05  # of the window's side


@dataclass(frozen=True)
class BoneSamples:
    """Gives a uint8 image (H, W) and its bone boxes (N, 4)."""

    scaled: list[tuple[Shelved, np.ndarray]]  # pixels, and the bone in them
    framing: Framing
    augmentation: Augmentation
    window: int | None  # of a whole image, a square of this size is taken

    @classmethod
    def of(
        cls,
        labelled: Iterable[Excerpt],
        shelf: Path,
        framing: Framing,
        augmentation: Augmentation,
        window: int | None,
    ) -> "BoneSamples":
        scaled = []
        for excerpt in labelled:
            assert excerpt.labelled_bone is not None
            if isinstance(framing, WristWindow):
                pixels, onto = framing.scaled(excerpt, _ROOM)
            else:
                pixels, onto = framing.scaled(excerpt)
            scaled.append(
                (Shelved.append(shelf, pixels), onto.upright_boxes(excerpt.labelled_bone))
            )
        return cls(scaled, framing, augmentation, window)

    def __call__(self, index: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        (shelved, upright), changes = self.scaled[index], self.augmentation
        pixels, bone = shelved.read(), upright_to_rotated(upright[None])[0]
        zoom, degrees = changes.draw_zoom(rng), changes.draw_degrees(rng)
        size = np.array(pixels.shape[::-1])
        if isinstance(self.framing, WristWindow):
            side = self.framing.size
            centre = size / 2 + rng.normal(0, _FINDER_ERROR * side, 2)
            onto, size = Affine.window(centre, side / zoom, side, degrees), np.array([side, side])
        else:  # turned about the bone, which so stays in the image
            onto = Affine.similarity(bone[:2] * zoom, zoom, degrees) @ Affine.similarity(-bone[:2])
            size = (size * zoom).round().astype(int)
        grey = self.framing.equalized(changes.degradation(onto.warp(pixels, tuple(size)), rng))
        # The new box bounds the ellipse inside the old one. Its corners would add up to 41%.
        sides = np.linalg.norm(onto.matrix[:2, :2] * bone[2:4], axis=1)
        grey, bones = changes.flip_and_shade(
            grey, np.array([[*onto.points(bone[:2]), *sides, 0]]), rng
        )
        bones = upright_box(to_corners(bones))
        if self.window is not None and not isinstance(self.framing, WristWindow):
            grey, bones = _cut_window(grey, bones, self.window, rng)
        return torch.from_numpy(grey), torch.from_numpy(bones).float()


class BoneDataModule(pl.LightningDataModule):
    def __init__(
        self, samples: BoneSamples, *, steps: int, batch_size: int, seed: int, workers: int = 0
    ) -> None:
        super().__init__()
        self.batch_size, self.workers = batch_size, workers
        self.stream = TrainingStream(
            samples, np.arange(len(samples.scaled)), steps * batch_size, seed
        )

    def train_dataloader(self) -> DataLoader:
        return self.stream.batches(self.batch_size, list, self.workers, self.trainer)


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
