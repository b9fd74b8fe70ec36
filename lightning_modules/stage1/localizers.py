"""The ways to find the bone in an excerpt, on NumPy arrays."""

import numpy as np

from datamodules.cohort.studies import Sighting
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.mapping import Affine
from lightning_modules.inference.protocols import BoneDetector, Stored
from lightning_modules.stage1.familiarity import Familiarity, describe
from lightning_modules.stage1.spec import LocalizerKind, LocalizerSpec

APART_IOU = 0.1
_SAME_BONE_IOU = 0.5
_MIN_BONE_PIXELS = 2


class _Untrained:
    kind: LocalizerKind

    def objection(self, sighting: Sighting) -> str:
        return ""

    def stored(self) -> Stored:
        return Stored(self.kind, {})


class WristLocalizer(_Untrained):
    kind = LocalizerKind.WRIST

    def locate(self, excerpt: Excerpt) -> np.ndarray:
        wrist = excerpt.wrist
        return np.empty((0, 5)) if wrist is None else np.append(wrist.region(), wrist.score)[None]


class AnnotatedLocalizer(_Untrained):
    kind = LocalizerKind.ANNOTATED

    def locate(self, excerpt: Excerpt) -> np.ndarray:
        bone = excerpt.labelled_bone
        return np.empty((0, 5)) if bone is None else np.append(bone, 1)[None]


class NetworkLocalizer:
    """A wrist has one bone. A whole image may have several, or something else that looks alike."""

    def __init__(
        self, spec: LocalizerSpec, detector: BoneDetector, familiarity: Familiarity | None = None
    ) -> None:
        self.kind, self.spec = spec.kind, spec
        self.detector, self.familiarity = detector, familiarity

    def stored(self) -> Stored:
        tensors = {"stage1": self.detector.tensors()}
        if self.familiarity is not None:
            tensors["familiarity"] = self.familiarity._asdict()
        return Stored(self.spec, tensors)

    def locate(self, excerpt: Excerpt) -> np.ndarray:
        pixels, onto = self.spec.framing.scaled(excerpt)
        grey = self.spec.framing.equalized(pixels)
        if excerpt.wrist is None:
            return self.mapped_back(self.separate_bones(grey), onto)
        return self.mapped_back(_consensus(self.candidates(grey)), onto)

    def objection(self, sighting: Sighting) -> str:
        if self.familiarity is None:
            return ""
        description = describe(self.detector, sighting.excerpt.pixels, sighting.bone)
        confident = sighting.score >= self.spec.confident_score
        return (
            ""
            if self.familiarity.accepts(description, confident)
            else "an out-of-distribution crop"
        )

    def candidates(self, grey: np.ndarray) -> np.ndarray:
        found = self.detector(grey).astype(float)
        found = found[(found[:, 2:4] - found[:, :2]).min(axis=1) >= _MIN_BONE_PIXELS]
        return found[found[:, 4] >= self.spec.min_score]

    def separate_bones(self, grey: np.ndarray) -> np.ndarray:
        """The best bone, and the confident ones that lie apart from it."""
        left, bones = self.candidates(grey), []
        while len(left):
            bones.append(left[0])
            apart = overlaps(left[0], left) <= APART_IOU
            left = left[apart & (left[:, 4] >= self.spec.confident_score)]
        return np.array(bones).reshape(-1, 5)

    def mapped_back(self, bones: np.ndarray, onto: Affine) -> np.ndarray:
        corners, grid = bones[:, :4], self.spec.grid
        if grid:
            corners = np.round(corners / grid) * grid
        return np.column_stack([onto.inverse.upright_boxes(corners), bones[:, 4]])


def overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The IoUs of upright boxes, whose rows start with x1, y1, x2, y2."""
    shared = np.minimum(box[2:4], boxes[:, 2:4]) - np.maximum(box[:2], boxes[:, :2])
    area = shared.clip(min=0).prod(axis=1)
    return area / ((box[2:4] - box[:2]).prod() + (boxes[:, 2:4] - boxes[:, :2]).prod(axis=1) - area)


def _consensus(candidates: np.ndarray) -> np.ndarray:
    """The mean of those around the best, by their scores: the best alone jumps with any noise."""
    if not len(candidates):
        return candidates
    same = candidates[overlaps(candidates[0], candidates) >= _SAME_BONE_IOU]
    return np.append(np.average(same[:, :4], axis=0, weights=same[:, 4]), same[0, 4])[None]
