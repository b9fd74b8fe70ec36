"""Random crops of any bone, with or without a fracture, for pretraining stage 2."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.loaders.degradation import Degradation

_USUAL_WRIST = 80 / 454  # a wrist's size, as a share of a FracAtlas image's long side
_LONGEST_FRACTURE = 0.65  # of a crop's side; the crop widens for a longer one
_EDGE = 0.04  # of a crop's side: a fracture centred this near to the edge, or past it, is no label


@dataclass(frozen=True, eq=False)
class OutlinedImage:
    name: str
    pixels: np.ndarray  # uint8
    fractures: np.ndarray  # (N, 5)
    wrists: list[Wrist]
    fingerprint: str  # of the file as it is, before any shrinking


class Patch(NamedTuple):
    grey: np.ndarray  # uint16 (size, size), before CLAHE
    boxes: np.ndarray  # (N, 5)


class Place(NamedTuple):
    image: OutlinedImage
    window: Wrist  # a wrist, or another spot posed as one
    is_wrist: bool


@dataclass(frozen=True)
class PatchShares:
    """What the crops show."""

    fracture: float
    fractured_wrist: float
    healthy_wrist: float
    beside_fracture: float  # casts, implants and swelling, without the fracture itself
    anywhere: float

    def __post_init__(self) -> None:
        shares = list(vars(self).values())
        if min(shares) < 0 or not np.isclose(sum(shares), 1, rtol=0):
            raise ValueError("the shares must be 0 or more, and sum to 1")


class FracturePatches:
    """`sides` is a crop's side in wrist sizes, as prediction has it."""

    def __init__(
        self,
        images: Sequence[OutlinedImage],
        size: int,
        sides: float,
        shares: PatchShares,
        degradation: Degradation,
    ) -> None:
        self.size, self.sides, self.shares, self.degradation = size, sides, shares, degradation
        self._images = images
        self._fractured = [image for image in images if len(image.fractures)]
        self._fractures = [(image, box) for image in images for box in image.fractures]
        wrists = [Place(image, wrist, True) for image in images for wrist in image.wrists]
        self._fractured_wrists = [place for place in wrists if is_fractured(place)]
        self._healthy_wrists = [place for place in wrists if not is_fractured(place)]

    def draw(self, rng: np.random.Generator) -> Patch:
        shares = vars(self.shares)
        kind = rng.choice(list(shares), p=list(shares.values()))
        while True:
            place = self._place(kind, rng)
            to_patch = self._pose(place, rng)
            boxes = to_patch.rotated_boxes(place.image.fractures)
            outside = np.abs(boxes[:, :2] / self.size - 0.5).max(axis=1) - 0.5
            # A fracture that the edge cuts in half would be a wrong label either way.
            if not ((outside > -_EDGE) & (outside < boxes[:, 3] / self.size / 2)).any():
                break
        boxes = boxes[outside < 0]
        grey = to_patch.resample(place.image.pixels, (self.size, self.size))
        if rng.random() < 0.25:
            grey = _collimated(grey, boxes, rng)
        return Patch((65535 * self.degradation(grey, rng)).astype(np.uint16), boxes)

    def _place(self, kind: str, rng: np.random.Generator) -> Place:
        def one_of[Item](items: Sequence[Item]) -> Item:
            return items[int(rng.integers(len(items)))]

        if kind == "fractured_wrist":
            return one_of(self._fractured_wrists)
        if kind == "healthy_wrist":
            return one_of(self._healthy_wrists)
        if kind == "fracture":
            image, box = one_of(self._fractures)
            size = max(_wrist_size(image), box[2] / _LONGEST_FRACTURE / self.sides)
            x, y = box[:2] + rng.uniform(-0.3, 0.3, 2) * size
            return Place(image, Wrist(x, y, 90, size), False)
        image = one_of(self._fractured if kind == "beside_fracture" else self._images)
        return Place(image, Wrist(*_on_a_bone(image, rng), 90, _wrist_size(image)), False)

    def _pose(self, place: Place, rng: np.random.Generator) -> Affine:
        window = place.window
        side = window.size * self.sides * np.exp(rng.uniform(-0.3, 0.3))
        centre = window.centre + rng.normal(0, 0.08, 2) * window.size
        degrees = rng.uniform(0, 360)
        if place.is_wrist and rng.random() < 0.6:
            degrees = window.degrees_to_upright + rng.normal(0, 12)
        to_patch = Affine.window(centre, side, self.size, degrees)
        return Affine.mirror(self.size) @ to_patch if rng.random() < 0.5 else to_patch


def is_fractured(place: Place) -> bool:
    """Whether a fracture's centre lies in the place's wrist region."""
    centres = place.window.to_upright(1).points(place.image.fractures[:, :2])
    return bool((np.abs(centres - 0.5) < 0.5).all(axis=1).any())


def _wrist_size(image: OutlinedImage) -> float:
    return image.wrists[0].size if image.wrists else _USUAL_WRIST * max(image.pixels.shape)


def _on_a_bone(image: OutlinedImage, rng: np.random.Generator) -> tuple[float, float]:
    """Of a few random points, that with the most relief. A median passes over lone edges."""
    reach = round(_wrist_size(image) / 4)
    step = max(reach // 7, 1)

    def relief(point: np.ndarray) -> float:
        top, left = (point - reach).clip(0)
        part = image.pixels[top : point[0] + reach : step, left : point[1] + reach : step]
        return float(np.median(np.hypot(*np.gradient(part.astype(np.float32)))))

    y, x = max(rng.integers(image.pixels.shape, size=(6, 2)), key=relief)
    return x, y


def _collimated(grey: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blanks what lies outside a rectangle, or repeats its edge as a crop past the image does."""
    size = len(grey)
    low = np.vstack([rng.uniform(-0.15, 0.25, 2) * size, boxes[:, :2] - boxes[:, 2:3] / 2])
    high = np.vstack([rng.uniform(0.75, 1.15, 2) * size, boxes[:, :2] + boxes[:, 2:3] / 2])
    left, top = low.min(axis=0).clip(0, size).astype(int)
    right, bottom = high.max(axis=0).clip(0, size).astype(int)
    border = cv2.BORDER_REPLICATE if rng.random() < 0.5 else cv2.BORDER_CONSTANT
    blank = float(rng.choice([0, 255], p=[0.8, 0.2]))
    kept = grey[top:bottom, left:right]
    return cv2.copyMakeBorder(kept, top, size - bottom, left, size - right, border, value=blank)
