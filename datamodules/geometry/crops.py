"""Square crops round a bone, with the map between picture and crop."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from datamodules.geometry.boxes import similarity, transform_points
from datamodules.geometry.pose import degrees_to_upright
from datamodules.images.contrast import equalize

CLAHE_TILES = 4
SIZE_STEP = 32  # the backbone's largest stride
MIN_SIZE = 64
_SURROUNDINGS = 1.8  # crop sides that a region keeps, as room to turn, shift and zoom in


@dataclass(frozen=True)
class CropFormat:
    size: int  # pixels
    margin: float  # on each side, as a share of the bone's longer side
    clahe_clip: float | None
    pose_window: float | None = None  # if set, crops are turned until the limb points up


class Crop(NamedTuple):
    grey: np.ndarray  # uint8 (size, size)
    from_picture: np.ndarray  # 3×3, from the original picture's pixels to the crop's


def fit_crop_size(bones: np.ndarray, margin: float, limit: int) -> int:
    """The smallest size that does not shrink the median of the bones (N, 4), up to `limit`."""
    side = np.median((bones[:, 2:] - bones[:, :2]).max(axis=1)) * (1 + 2 * margin)
    return min(max(SIZE_STEP * math.ceil(round(side) / SIZE_STEP), MIN_SIZE), limit)


class BoneRegion:
    """A bone and its surroundings, cut out once so that the whole picture need not be kept."""

    def __init__(self, pixels: np.ndarray, bone: np.ndarray, crop_format: CropFormat) -> None:
        self.format, self.bone = crop_format, bone
        self.centre = (bone[:2] + bone[2:]) / 2
        self.side = float((bone[2:] - bone[:2]).max()) * (1 + 2 * crop_format.margin)
        window = crop_format.pose_window
        self.degrees = degrees_to_upright(pixels, bone, window) if window else 0

        reach = self.side * _SURROUNDINGS / 2
        limits = np.array(pixels.shape[::-1])
        low = np.clip(np.floor(self.centre - reach), 0, limits - 1).astype(int)
        high = np.clip(np.ceil(self.centre + reach), low + 1, limits).astype(int)
        self.pixels = pixels[low[1] : high[1], low[0] : high[0]].copy()
        if self.side > crop_format.size:
            # Averaging keeps a trace of a hairline, where the warp's sampling could step over it.
            size = np.ceil((high - low) * crop_format.size / self.side).astype(int)
            self.pixels = cv2.resize(self.pixels, tuple(size), interpolation=cv2.INTER_AREA)
        steps = (high - low) / self.pixels.shape[::-1]
        self._to_picture = similarity(low) @ np.diag([*steps, 1])

    def box(self) -> tuple[np.ndarray, np.ndarray]:
        """The kept pixels within the bone's box, and the 3×3 map from them to the picture."""
        corners = transform_points(self.bone.reshape(2, 2), np.linalg.inv(self._to_picture))
        limits = np.array(self.pixels.shape[::-1])
        low = corners[0].round().clip(0, limits - 1).astype(int)
        high = corners[1].round().clip(low + 1, limits).astype(int)
        return self.pixels[low[1] : high[1], low[0] : high[0]], self._to_picture @ similarity(low)

    def surroundings(self, size: int) -> np.ndarray:
        """All that is kept, as a square of that size with the bone in its middle."""
        reach = self.side * _SURROUNDINGS / 2
        corners = self.centre + np.array([[-reach], [reach]])
        low, high = transform_points(corners, np.linalg.inv(self._to_picture))
        lacking = np.maximum([-low, high - self.pixels.shape[::-1]], 0).round().astype(int)
        square = np.pad(self.pixels, lacking.T[::-1], mode="edge")
        return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)

    def crop(self, shift: np.ndarray | float = 0, zoom: float = 1, degrees: float = 0) -> Crop:
        """`shift` moves the window by a share of its side. Past the picture, its edge repeats."""
        size = self.format.size
        from_picture = similarity(
            (size / 2, size / 2), zoom * size / self.side, self.degrees + degrees
        ) @ similarity(-(self.centre + shift * self.side))
        # OpenCV counts from the first pixel's centre.
        warp = similarity((-0.5, -0.5)) @ from_picture @ self._to_picture @ similarity((0.5, 0.5))
        pixels = cv2.warpAffine(
            self.pixels, warp[:2], (size, size), borderMode=cv2.BORDER_REPLICATE
        )
        return Crop(equalize(pixels, self.format.clahe_clip, CLAHE_TILES), from_picture)
