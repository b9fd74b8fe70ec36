"""Square crops around a bone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datamodules.geometry.mapping import Affine, cut_out
from datamodules.images.contrast import equalize, normalize_locally

_CLAHE_TILES = 4
_LOCAL_REACH = 1 / 16  # of a crop's side
SIZE_STEP = 32  # the backbone's largest stride
MIN_SIZE = 64
SURROUNDINGS = 1.8  # crop sides that a region keeps, as room to turn, shift and zoom in
_MIN_CORRELATION = 0.2  # between neighbouring pixels


@dataclass(frozen=True)
class CropFormat:
    size: int  # pixels
    margin: float  # on each side, as a share of the bone's longer side
    clahe_clip: float | None
    local_contrast: bool = False  # a smooth normalisation, where CLAHE is off

    def normalized(self, pixels: np.ndarray) -> np.ndarray:
        if self.local_contrast and self.clahe_clip is None:
            return normalize_locally(pixels, self.size * _LOCAL_REACH)
        return equalize(pixels, self.clahe_clip, _CLAHE_TILES)


class Crop(NamedTuple):
    grey: np.ndarray  # uint8 (size, size)
    from_source: Affine


def fit_crop_size(bone_sides: np.ndarray, margin: float, limit: int) -> int:
    """The smallest size that does not shrink the median bone, up to `limit`."""
    side = np.median(bone_sides) * (1 + 2 * margin)
    return min(max(SIZE_STEP * math.ceil(round(side) / SIZE_STEP), MIN_SIZE), limit)


@dataclass(frozen=True, eq=False)
class BoneRegion:
    """A bone and its surroundings, no finer than its crops. Lengths are in the source's pixels."""

    pixels: np.ndarray
    to_source: Affine
    bone: np.ndarray  # x1, y1, x2, y2
    format: CropFormat
    degrees: float  # the turn that makes the limb point up

    @classmethod
    def cut(
        cls, source: np.ndarray, bone: np.ndarray, crop_format: CropFormat, degrees: float = 0
    ) -> "BoneRegion":
        uncut = cls(source, Affine(), bone, crop_format, degrees)
        zoom = min(crop_format.size / uncut.side, 1)
        return cls(*cut_out(source, uncut.bounds, zoom), bone, crop_format, degrees)

    @property
    def centre(self) -> np.ndarray:
        return (self.bone[:2] + self.bone[2:]) / 2

    @property
    def side(self) -> float:
        return float((self.bone[2:] - self.bone[:2]).max()) * (1 + 2 * self.format.margin)

    @property
    def bounds(self) -> np.ndarray:
        reach = self.side * SURROUNDINGS / 2
        return np.concatenate([self.centre - reach, self.centre + reach])

    def box(self) -> tuple[np.ndarray, Affine]:
        """The kept pixels within the bone's box, and the mapping from them to the source."""
        pixels, to_kept = cut_out(
            self.pixels, self.to_source.inverse.upright_boxes(self.bone).round()
        )
        return pixels, self.to_source @ to_kept

    def crop(
        self,
        shift: np.ndarray | float = 0,
        zoom: float = 1,
        degrees: float = 0,
        alter: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Crop:
        """`shift` moves the window by a share of its side. Past the image, its edge repeats.

        `alter` changes the pixels before their contrast is normalised.
        """
        size, centre = self.format.size, self.centre + shift * self.side
        from_source = Affine.window(centre, self.side / zoom, size, self.degrees + degrees)
        pixels = (from_source @ self.to_source).warp(self.pixels, (size, size))
        if alter is not None:
            pixels = alter(pixels)
        return Crop(self.format.normalized(pixels), from_source)


def lack_of_structure(pixels: np.ndarray) -> str:
    """Why these pixels show no bone at all, or nothing. It needs no training."""
    if not np.ptp(pixels):
        return "a flat region"
    steps = np.diff(pixels.astype(np.float32), axis=1)
    is_noise = not steps.size or 1 - np.mean(steps**2) / (2 * pixels.var()) < _MIN_CORRELATION
    return "only noise" if is_noise else ""
