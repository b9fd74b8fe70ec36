"""Rotated anchors. Sizes are crop pixels; angles are degrees counter-clockwise on screen."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Shape = tuple[float, float]  # w, h


@dataclass(frozen=True)
class Anchors:
    """Each level's shapes, at every one of the angles. All levels have equally many."""

    shapes: list[list[Shape]]
    angles: list[float]

    @property
    def per_cell(self) -> int:
        return len(self.shapes[0]) * len(self.angles)

    def grid(self, crop_size: int, strides: tuple[int, ...]) -> Tensor:
        """All anchors (N, 5), ordered by level, row, column, shape and angle."""
        levels = []
        for shapes, stride in zip(self.shapes, strides, strict=True):
            centres = (torch.arange(crop_size // stride) + 0.5) * stride
            xy = torch.cartesian_prod(centres, centres).flip(1)
            forms = torch.tensor([(*shape, angle) for shape in shapes for angle in self.angles])
            levels.append(
                torch.cat([xy.repeat_interleave(len(forms), 0), forms.repeat(len(xy), 1)], 1)
            )
        return torch.cat(levels).float()


@dataclass(frozen=True)
class AnchorSettings:
    """A level's anchors measure `cells` of its stride, unless shapes are fitted."""

    cells: list[float]
    scales: int  # that many steps through one octave
    ratios: list[float]  # w / h
    angles: list[float] | None  # None fits them to the training boxes
    fitted_shapes: int  # above 0, that many shapes come from the training boxes

    def __post_init__(self) -> None:
        sizes = [*self.cells, *self.ratios, self.scales]
        if len(self.cells) != 3 or not self.ratios or self.angles == [] or min(sizes) <= 0:
            raise ValueError("anchors need three cells, a scale, a ratio and an angle")

    def build(self, training_boxes: np.ndarray, strides: tuple[int, ...]) -> Anchors:
        """`training_boxes` (N, 5) are in crop pixels, with w >= h."""
        sides = training_boxes[:, 2:4]
        if self.fitted_shapes > 0 and len(sides):
            shapes = [_fit_shapes(sides, self.fitted_shapes)] * len(strides)
        else:
            shapes = [self._shapes(self.cells[at] * stride) for at, stride in enumerate(strides)]
        return Anchors(shapes, self.angles or _fit_angles(sides))

    def _shapes(self, size: float) -> list[Shape]:
        sizes = [size * 2 ** (step / self.scales) for step in range(self.scales)]
        return [(s * math.sqrt(r), s / math.sqrt(r)) for s in sizes for r in self.ratios]


def _fit_shapes(sides: np.ndarray, count: int) -> list[Shape]:
    """The median shape of each of `count` equal groups, from the smallest boxes to the largest."""
    groups = np.array_split(sides[sides.prod(axis=1).argsort()], min(count, len(sides)))
    return [(float(w), float(h)) for w, h in (np.median(group, axis=0) for group in groups)]


def _fit_angles(sides: np.ndarray) -> list[float]:
    """Evenly spaced, and closer for thin boxes, whose IoU falls faster as they turn."""
    ratio = np.median(sides[:, 0] / sides[:, 1]) if len(sides) else 1
    count = 2 * min(max(round(ratio + 0.5), 2), 4)
    return [-90 + 180 * step / count for step in range(count)]
