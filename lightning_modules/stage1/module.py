"""Stage 1: find the bone in a whole radiograph, of either view."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, nms

from datamodules.loaders.bones import PictureFormat
from lightning_modules.stage1.detector import LocalizerKind, build_detector
from lightning_modules.training.schedule import Schedule, ScheduledModule

APART_IOU = 0.1
MIN_BONE_PIXELS = 2
WIDE = 1.4  # width over height; ordinary plates reach 1.33


@dataclass(frozen=True)
class LocalizerSpec:
    """All that it takes to rebuild a localizer, its weights aside."""

    kind: LocalizerKind
    architecture: dict[str, Any]
    picture_format: PictureFormat
    schedule: Schedule
    min_score: float  # below it, no bone is found
    confident_score: float  # from it on, a further bone counts
    # Models in format 1 do without both of these.
    mirror_check: bool = False  # several bones count only as far as the mirror image has them too
    grid: float = 0  # corners are rounded to this many pixels of the network's input


class BoneLocalizer(ScheduledModule):
    def __init__(self, spec: LocalizerSpec) -> None:
        super().__init__(spec.schedule)
        self.spec = spec
        self.detector = build_detector(spec.kind, spec.architecture)
        self.to(memory_format=torch.channels_last)  # faster convolutions

    def pretrained_part(self) -> nn.Module:
        return self.detector.backbone()

    def training_step(self, batch: list[tuple[Tensor, Tensor]]) -> Tensor:
        pictures, bones = map(list, zip(*batch, strict=True))
        return self.total_loss(self.detector.losses(pictures, bones), "train", len(batch))

    @torch.inference_mode()
    def locate(self, pixels: np.ndarray) -> np.ndarray:
        """Rows of x1, y1, x2, y2, score in the picture's own pixels, best first.

        No row means no bone. Several are confident bones apart from each other: both wrists.
        """
        # Scaled as one picture, two wrists side by side are too small for a confident score.
        if pixels.shape[1] > WIDE * pixels.shape[0] and len(both := self._bones(pixels, 2)) > 1:
            return both
        return self._bones(pixels, 1)

    def _bones(self, pixels: np.ndarray, abreast: int) -> np.ndarray:
        grey, factors = self.spec.picture_format.prepare(pixels, abreast)
        picture = torch.from_numpy(grey).to(self.device)
        bones = self._counted(self._candidates(picture))
        if len(bones) > 1 and self.spec.mirror_check:
            bones = self._confirmed(bones, picture)
        found = bones.double().cpu().numpy()
        if self.spec.grid:
            # Else another processor's last digit would change the crop's grey levels.
            found[:, :4] = np.round(found[:, :4] / self.spec.grid) * self.spec.grid
        found[:, :4] /= factors
        return found

    def _candidates(self, picture: Tensor) -> Tensor:
        boxes, scores = self.detector.detect(picture)
        usable = (boxes[:, 2:] - boxes[:, :2]).amin(dim=1) >= MIN_BONE_PIXELS
        boxes, scores = boxes[usable], scores[usable]
        return torch.column_stack([boxes, scores])[nms(boxes, scores, APART_IOU)]

    def _counted(self, bones: Tensor) -> Tensor:
        needed = torch.full_like(bones[:, 4], self.spec.confident_score)
        needed[:1] = self.spec.min_score
        return bones[bones[:, 4] >= needed]

    def _confirmed(self, bones: Tensor, picture: Tensor) -> Tensor:
        """Those that are confident in the mirror image too. If none is, the doubt stays."""
        mirrored = self._candidates(picture.flip(1))
        mirrored = mirrored[mirrored[:, 4] >= self.spec.confident_score]
        mirrored[:, [0, 2]] = picture.shape[1] - mirrored[:, [2, 0]]
        twice = (box_iou(bones[:, :4], mirrored[:, :4]) > APART_IOU).any(dim=1)
        return bones[twice] if twice.any() else bones
