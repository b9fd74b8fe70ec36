"""What stage 1 asks of a detector."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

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
