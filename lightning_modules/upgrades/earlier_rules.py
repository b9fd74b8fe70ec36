"""What models from before the finder need to repeat their answers. No new model uses it."""

from dataclasses import dataclass

import cv2
import numpy as np

from datamodules.cohort.studies import Sighting
from datamodules.geometry.crops import BoneRegion
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import WholeImage, resize
from datamodules.geometry.mapping import Affine
from lightning_modules.stage1.localizers import APART_IOU, NetworkLocalizer, overlaps
from lightning_modules.texture.spec import ORIGINAL_PIXELS
from lightning_modules.upgrades import edge_pose

_WIDE = 1.4  # width over height; ordinary plates reach 1.33


class EarlierLocalizer(NetworkLocalizer):
    def locate(self, excerpt: Excerpt) -> np.ndarray:
        framing, (height, width) = self.spec.framing, excerpt.pixels.shape
        assert isinstance(framing, WholeImage)
        # Scaled as one image, two wrists side by side are too small for a confident score.
        if width > _WIDE * height:
            half = height, width / 2
            zoom = min(framing.long_side / max(half), framing.short_side / min(half))
            if len(both := self._bones(*resize(excerpt.pixels, zoom))) > 1:
                return both
        return self._bones(*framing.scaled(excerpt))

    def _bones(self, pixels: np.ndarray, onto: Affine) -> np.ndarray:
        grey = self.spec.framing.equalized(pixels)
        bones = self.separate_bones(grey)
        if len(bones) > 1 and self.spec.mirror_check:
            mirrored = self.separate_bones(grey[:, ::-1].copy())
            mirrored = mirrored[mirrored[:, 4] >= self.spec.confident_score]
            back = Affine.mirror(grey.shape[1]).upright_boxes(mirrored[:, :4])
            twice = np.array([(overlaps(bone, back) > APART_IOU).any() for bone in bones])
            if twice.any():
                bones = bones[twice]
        return self.mapped_back(bones, onto)


@dataclass(frozen=True)
class EdgePose:
    window: float  # bone sides

    def __call__(self, sighting: Sighting) -> float:
        return edge_pose.degrees_to_upright(sighting.excerpt.pixels, sighting.bone, self.window)


def texture_edge_pose(sighting: Sighting) -> float:
    region = BoneRegion.cut(sighting.excerpt.pixels, sighting.bone, ORIGINAL_PIXELS)
    low, high = region.to_source.inverse.points(region.bounds.reshape(2, 2))
    lacking = np.maximum([-low, high - region.pixels.shape[::-1]], 0).round().astype(int)
    square = np.pad(region.pixels, lacking.T[::-1], mode="edge")
    small = cv2.resize(square, (edge_pose.SIZE, edge_pose.SIZE), interpolation=cv2.INTER_AREA)
    return 90 - edge_pose.limb_direction(small)
