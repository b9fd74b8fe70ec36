"""Stage 1's network on torch: in training, and behind the plain callable of inference."""

import numpy as np
import torch
from torch import Tensor, nn

from lightning_modules.inference.protocols import Tensors
from lightning_modules.stage1.detector import build_detector
from lightning_modules.stage1.interface import Detector
from lightning_modules.stage1.spec import LocalizerSpec
from lightning_modules.training.arrays import device_of, exact_inference, fill, tensors_of
from lightning_modules.training.schedule import Schedule, ScheduledModule


class BoneModule(ScheduledModule):
    def __init__(self, detector: Detector, schedule: Schedule) -> None:
        super().__init__(schedule)
        self.detector = detector
        self.to(memory_format=torch.channels_last)  # faster convolutions

    def pretrained_part(self) -> nn.Module:
        return self.detector.backbone()

    def training_step(self, batch: list[tuple[Tensor, Tensor]]) -> Tensor:
        images, bones = map(list, zip(*batch, strict=True))
        return self.total_loss(self.detector.losses(images, bones), "train", len(batch))


class TorchBoneDetector:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector.eval()
        detector.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def load(cls, spec: LocalizerSpec, tensors: Tensors, device: str) -> "TorchBoneDetector":
        return cls(fill(build_detector(spec.kind, spec.architecture), tensors).to(device))

    def tensors(self) -> Tensors:
        return tensors_of(self.detector)

    def __call__(self, grey: np.ndarray) -> np.ndarray:
        with exact_inference():
            return torch.column_stack(self.detector.detect(self._sent(grey))).cpu().numpy()

    def describe(self, grey: np.ndarray) -> np.ndarray:
        with exact_inference():
            return self.detector.features(self._sent(grey)).mean(dim=(1, 2)).cpu().numpy()

    def _sent(self, grey: np.ndarray) -> Tensor:
        return torch.from_numpy(grey).to(device_of(self.detector))
