"""The part of an image around one wrist. Nothing after the finder needs the rest."""

from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from datamodules.geometry.mapping import Affine, cut_out
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import Image

_WRIST_SIZES = 2.2  # room for a crop of the whole wrist to turn and shift in
_MAX_WRIST_PIXELS = 640  # about 0.12 mm a pixel; finer images are shrunk
_SQUARE_ENOUGH = 1.005


class WristFinder(Protocol):
    graph: bytes

    def find(self, pixels: np.ndarray) -> list[Wrist]: ...


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Square pixels with the bone bright, not turned. Without a wrist, it is the whole image."""

    pixels: np.ndarray  # uint16
    to_image: Affine
    wrist: Wrist | None = None  # in these pixels
    labelled_bone: np.ndarray | None = None  # x1, y1, x2, y2, in these pixels

    @classmethod
    def whole(cls, image: Image) -> "Excerpt":
        if image.spacing is None or max(image.spacing) / min(image.spacing) < _SQUARE_ENOUGH:
            return cls(image.pixels, Affine())
        bounds = np.array([0, 0, *image.pixels.shape[::-1]])
        return cls(*cut_out(image.pixels, bounds, np.array(image.spacing) / min(image.spacing)))

    def around(self, wrist: Wrist) -> "Excerpt":
        zoom = min(_MAX_WRIST_PIXELS / wrist.size, 1)
        pixels, to_here = cut_out(self.pixels, wrist.region(_WRIST_SIZES), zoom)
        x, y = map(float, to_here.inverse.points(wrist.centre))
        return Excerpt(
            cv2.bitwise_not(pixels) if wrist.inverted else pixels,
            self.to_image @ to_here,
            replace(wrist, x=x, y=y, size=wrist.size / to_here.zoom),
        )

    def labelled(self, bone: np.ndarray) -> "Excerpt":
        """With a bone box that is given in the image's pixels."""
        return replace(self, labelled_bone=self.to_image.inverse.upright_boxes(bone))


def cut_excerpts(image: Image, finder: WristFinder | None) -> list[Excerpt]:
    whole = Excerpt.whole(image)
    return [whole] if finder is None else list(map(whole.around, finder.find(whole.pixels)))
