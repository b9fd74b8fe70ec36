"""From a located bone to the pixels that the maps are made of: cut and turned, never resampled."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from datamodules.geometry.boxes import upright_box
from datamodules.geometry.crops import BoneRegion
from datamodules.geometry.mapping import Affine
from lightning_modules.texture.contour import Snake
from lightning_modules.texture.sampling import Grid


@dataclass(frozen=True)
class Patch:
    pixels: np.ndarray  # float32
    to_excerpt: Affine
    contour: np.ndarray  # (K, 2), in the excerpt
    turns: int = 0  # quarter turns, counter-clockwise
    mirrored: bool = False  # after those

    def turned(self) -> "Patch":
        back = Affine.similarity((self.pixels.shape[1], 0), degrees=-90)
        pixels = np.ascontiguousarray(np.rot90(self.pixels))
        return Patch(pixels, self.to_excerpt @ back, self.contour, self.turns + 1)

    def mirror(self) -> "Patch":
        back = Affine.mirror(self.pixels.shape[1])
        pixels = np.ascontiguousarray(self.pixels[:, ::-1])
        return Patch(pixels, self.to_excerpt @ back, self.contour, self.turns, True)

    def as_in_excerpt(self, values: np.ndarray) -> np.ndarray:
        """A value per window, turned back."""
        return np.rot90(values[:, ::-1] if self.mirrored else values, -self.turns)


@dataclass(frozen=True)
class Preset:
    """How one kind of bone is outlined and sampled."""

    snake: Snake
    margin: float  # around the contour's bounds, as a share of the box, and within it
    upright: bool  # turn by quarters until the limb points up
    sides: Literal["mirror", "separate"]
    grid: Grid

    def objection(self, region: BoneRegion) -> str:
        shape = region.box()[0].shape
        if not (self.grid.fits(shape) and self.grid.fits(shape[::-1] if self.upright else shape)):
            return f"a region of {shape[1]}×{shape[0]} px, too small for its grid"
        return ""

    def patches(self, region: BoneRegion, side: str) -> list[tuple[str, Patch]]:
        """Each with the side that judges it. An unknown side gives both mirror images."""
        patch = self._cut(region)
        if side not in ("L", "R"):
            judges = ["L", "R"] if self.sides == "separate" else ["L"]
            images = [patch, patch.mirror()]
            return [(judge, image) for judge in judges for image in images]
        if self.sides == "separate":
            return [(side, patch)]
        return [("L", patch.mirror() if side == "R" else patch)]

    def _cut(self, region: BoneRegion) -> Patch:
        pixels, to_excerpt = region.box()
        contour, size = self.snake.outline(pixels), np.array(pixels.shape[::-1])
        bounds = upright_box(contour) + np.concatenate([-size, size]) * self.margin
        x1, y1, x2, y2 = bounds.clip(0, np.tile(size, 2)).round().astype(int)
        part = pixels[y1:y2, x1:x2]
        if not (self.grid.fits(part.shape) and self.grid.fits(part.shape[::-1]) and np.ptp(part)):
            x1, y1, part = 0, 0, pixels
        patch = Patch(
            part.astype(np.float32),
            to_excerpt @ Affine.similarity((x1, y1)),
            to_excerpt.points(contour),
        )
        if self.upright:
            for _ in range(round(region.degrees / 90) % 4):
                patch = patch.turned()
        return patch
