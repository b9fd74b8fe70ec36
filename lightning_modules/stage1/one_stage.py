"""torchvision's FCOS, on the backbone and pyramid that stage 2 uses."""

from typing import Any

from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOS, FCOSHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from lightning_modules.networks.backbone import STRIDES, TimmBackbone
from lightning_modules.networks.pyramid import Pyramid
from lightning_modules.stage1.interface import Detector


class _Features(nn.Module):
    def __init__(self, backbone: str, channels: int) -> None:
        super().__init__()
        self.backbone = TimmBackbone(backbone)
        self.pyramid = Pyramid(self.backbone.channels, channels)
        self.out_channels = channels

    def forward(self, grey: Tensor) -> dict[int, Tensor]:
        return dict(enumerate(self.pyramid(self.backbone(grey))))


class _PadOnly(GeneralizedRCNNTransform):
    """Images arrive at their final size, and the backbone normalises them."""

    def __init__(self) -> None:
        super().__init__(min_size=1, max_size=1, image_mean=[0], image_std=[1])

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


class _Float32Anchors(AnchorGenerator):
    """torchvision's take the features' type, and bfloat16 rounds to 8 px beyond 1,024."""

    def forward(self, images: Any, features: list[Tensor]) -> list[Tensor]:
        return super().forward(images, [level[:1, :1].float() for level in features])


class _Float32Head(FCOSHead):
    """Boxes are decoded in the type of these outputs."""

    def forward(self, features: list[Tensor]) -> dict[str, Tensor]:
        return {name: output.float() for name, output in super().forward(features).items()}


class OneStage(Detector):
    def __init__(self, *, backbone: str, channels: int) -> None:
        super().__init__()
        head = _Float32Head(channels, num_anchors=1, num_classes=1, num_convs=2)
        # Distances pass through a ReLU, where a start at zero would leave some without a gradient.
        nn.init.constant_(head.regression_head.bbox_reg.bias, 3)
        self.model = FCOS(
            _Features(backbone, channels),
            num_classes=1,
            anchor_generator=_Float32Anchors([(stride,) for stride in STRIDES], [(1,)] * 3),
            head=head,
            score_thresh=0.05,
            nms_thresh=0.5,
            topk_candidates=100,
        )
        self.model.transform = _PadOnly()

    def backbone(self) -> nn.Module:
        return self.model.backbone.backbone.stages

    def losses(self, images: list[Tensor], bones: list[Tensor]) -> dict[str, Tensor]:
        truth = [{"boxes": boxes, "labels": boxes.new_zeros(len(boxes)).long()} for boxes in bones]
        return self.model([image[None] / 255 for image in images], truth)

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.model([image[None] / 255])[0]
        return found["boxes"], found["scores"]

    def features(self, image: Tensor) -> Tensor:
        return self.model.backbone.backbone(image[None, None] / 255)[-2][0]
