"""Affine mappings between coordinate frames.

In every frame the origin is the top-left corner, so the first pixel's centre is (0.5, 0.5).
Angles are degrees counter-clockwise on screen.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from datamodules.geometry.boxes import (
    similarity,
    transform_boxes,
    transform_points,
    upright_box,
)


@dataclass(frozen=True, eq=False)
class Affine:
    """`b @ a` applies `a` first. The default is the identity."""

    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))

    @classmethod
    def similarity(
        cls, shift: tuple[float, float] | np.ndarray = (0, 0), zoom: float = 1, degrees: float = 0
    ) -> "Affine":
        """Zooms and turns about the origin, then shifts."""
        return cls(similarity(shift, zoom, degrees))

    @classmethod
    def scaling(cls, x: float, y: float) -> "Affine":
        return cls(np.diag([x, y, 1.0]))

    @classmethod
    def mirror(cls, width: float) -> "Affine":
        """Swaps left and right in a frame of that width."""
        return cls.similarity((width, 0)) @ cls.scaling(-1, 1)

    @classmethod
    def window(cls, centre: np.ndarray, side: float, size: int, degrees: float = 0) -> "Affine":
        """Onto `size`×`size` pixels, from the square of that `side`, turned about its `centre`."""
        return cls.similarity((size / 2, size / 2), size / side, degrees) @ cls.similarity(-centre)

    def __matmul__(self, first: "Affine") -> "Affine":
        return Affine(self.matrix @ first.matrix)

    @property
    def inverse(self) -> "Affine":
        return Affine(np.linalg.inv(self.matrix))

    @property
    def zoom(self) -> float:
        """The factor on lengths: the geometric mean, where the axes differ."""
        return float(np.sqrt(abs(np.linalg.det(self.matrix[:2, :2]))))

    def points(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) to (..., 2)."""
        return transform_points(points, self.matrix)

    def rotated_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Rows of cx, cy, w, h, angle. Further columns, such as a score, are kept."""
        return np.column_stack([transform_boxes(boxes[:, :5], self.matrix), boxes[:, 5:]])

    def upright_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """(..., 4) as x1, y1, x2, y2, to the upright boxes around their moved corners."""
        return upright_box(self.points(boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]))

    def warp(
        self, pixels: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        """Bilinear, onto `size` as width and height. It does not smooth: see `resample`."""
        # OpenCV counts from the first pixel's centre.
        between_centres = similarity((-0.5, -0.5)) @ self.matrix @ similarity((0.5, 0.5))
        return cv2.warpAffine(pixels, between_centres[:2], size, borderMode=border)

    def resample(
        self, pixels: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        """As `warp`, but pixels that shrink are averaged first, so that fine detail is no noise."""
        if self.zoom >= 1:
            return self.warp(pixels, size, border)
        needed = self.inverse.upright_boxes(np.array([0, 0, *size], float))
        part, from_part = cut_out(pixels, needed, self.zoom)
        return (self @ from_part).warp(part, size, border)


def cut_out(
    pixels: np.ndarray, box: np.ndarray, zoom: float | np.ndarray = 1
) -> tuple[np.ndarray, Affine]:
    """A copy of what lies in the upright `box`, at least a pixel, and the mapping back from it.

    `zoom`, one factor or one for each axis, resizes the copy.
    """
    limits = np.array(pixels.shape[::-1])
    low = np.clip(np.floor(box[:2]), 0, limits - 1).astype(int)
    high = np.clip(np.ceil(box[2:]), low + 1, limits).astype(int)
    size = np.ceil((high - low) * zoom).astype(int)
    # Averaging keeps a trace of a hairline, where sampling could step over it.
    method = cv2.INTER_AREA if np.max(zoom) <= 1 else cv2.INTER_LINEAR
    part = cv2.resize(pixels[low[1] : high[1], low[0] : high[0]], tuple(size), interpolation=method)
    return part, Affine.similarity(low) @ Affine.scaling(*((high - low) / size))
