"""Stage 1: find the bone in a whole radiograph, of either view."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import nms

from datamodules.whole_pictures import PictureFormat
from lightning_modules.localizers.detector import LocalizerKind, build_detector
from lightning_modules.schedule import Schedule, ScheduledModule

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
        boxes, scores = self.detector.detect(torch.from_numpy(grey).to(self.device))
        usable = (boxes[:, 2:] - boxes[:, :2]).amin(dim=1) >= MIN_BONE_PIXELS
        boxes, scores = boxes[usable], scores[usable]
        apart = nms(boxes, scores, APART_IOU)
        bones = torch.column_stack([boxes, scores])[apart].double().cpu().numpy()
        bones[:, :4] /= factors
        needed = np.where(
            np.arange(len(bones)) == 0, self.spec.min_score, self.spec.confident_score
        )
        return bones[bones[:, 4] >= needed]
