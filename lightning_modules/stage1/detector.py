"""What stage 1 asks of a detector."""

from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import Any

from torch import Tensor, nn

from datamodules.errors import InputError
from lightning_modules.stage1.spec import LocalizerKind
from lightning_modules.training.pretrained import Weights


class Detector(nn.Module, ABC):
    """Images are uint8 (H, W). Boxes are (N, 4), as x1, y1, x2, y2."""

    @abstractmethod
    def backbone(self) -> nn.Module: ...

    def load_backbone(self, weights: Weights) -> None:
        """Take timm's weights, all of them."""
        self.backbone().load_state_dict(weights, strict=True)

    @abstractmethod
    def losses(self, images: list[Tensor], bones: list[Tensor]) -> dict[str, Tensor]: ...

    @abstractmethod
    def detect(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return boxes and their scores, best first."""

    @abstractmethod
    def features(self, image: Tensor) -> Tensor:
        """The backbone's last map but one (C, H, W)."""


def require_detectron2(
    subject: str = "localizer=faster_rcnn", otherwise: str = "pass localizer=one_stage"
) -> None:
    if find_spec("detectron2") is None:
        raise InputError(
            f"{subject} needs Detectron2, which is not installed. Either\n"
            "  install it with conda:  conda install -c conda-forge detectron2\n"
            "  build it:  pip install 'setuptools<81' wheel && pip install --no-build-isolation "
            "git+https://github.com/facebookresearch/detectron2.git\n"
            f"  or {otherwise}, which needs only torchvision."
        )


def build_detector(kind: LocalizerKind, architecture: dict[str, Any]) -> Detector:
    """Build it with random weights. `architecture` is plain data, as a model bundle stores it."""
    if kind == LocalizerKind.FASTER_RCNN:
        require_detectron2()
        from lightning_modules.stage1.faster_rcnn import FasterRcnn

        return FasterRcnn(**architecture)
    from lightning_modules.stage1.one_stage import OneStage

    return OneStage(**architecture)
