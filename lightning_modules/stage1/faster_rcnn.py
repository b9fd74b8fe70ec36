"""Detectron2's stock Faster R-CNN."""

import re
import warnings
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode, get_cfg
from detectron2.modeling import build_model
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

import d2_configs
from datamodules.errors import InputError
from lightning_modules.stage1.interface import Detector
from lightning_modules.training.pretrained import Weights

PathManager.set_logging(False)  # iopath's telemetry hook prints a traceback on the first read
warnings.filterwarnings("ignore", "torch.meshgrid")  # from Detectron2's anchor generator

_TIMM_TO_DETECTRON2 = [
    (r"^(conv1|bn1)", r"stem.\1"),
    (r"^layer1", "res2"),
    (r"^layer2", "res3"),
    (r"^layer3", "res4"),
    (r"^layer4", "res5"),
    (r"bn(\d)", r"conv\1.norm"),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
]


def read_config(name: str) -> dict[str, Any]:
    """Read `d2_configs/<name>.yaml`, or a YAML file by its path, with its bases merged in."""
    shipped = Path(d2_configs.__file__).with_name(f"{Path(name).name}.yaml")
    path = shipped if shipped.is_file() else Path(name)
    if not path.is_file():
        raise InputError(f"stage1.d2_config={name} is neither fast, paper nor a YAML file.")
    model = CfgNode.load_yaml_with_base(str(path), allow_unsafe=False)["MODEL"]
    model.pop("WEIGHTS", None)  # unused, and a path must stay out of the model bundle
    return {"MODEL": model}


def _pool_in_float32(_: nn.Module, inputs: tuple[list[Tensor], list[Boxes]]) -> tuple:
    """ROIAlign casts boxes to the features' type, and bfloat16 rounds to 8 px beyond 1,024."""
    features, boxes = inputs
    return [level.float() for level in features], boxes


class FasterRcnn(Detector):
    def __init__(self, *, config: dict[str, Any]) -> None:
        super().__init__()
        merged = get_cfg()
        merged.merge_from_other_cfg(CfgNode(config))
        merged.MODEL.DEVICE = "cpu"  # Lightning moves it
        self.model = build_model(merged)
        for module in self.model.modules():
            if isinstance(module, ROIPooler):
                module.register_forward_pre_hook(_pool_in_float32)

    def backbone(self) -> nn.Module:
        return self.model.backbone.bottom_up

    def load_backbone(self, weights: Weights) -> None:
        renamed = {}
        for name, value in weights.items():
            for pattern, replacement in _TIMM_TO_DETECTRON2:
                name = re.sub(pattern, replacement, name)
            if not name.endswith("num_batches_tracked"):
                renamed[name] = value
        try:
            super().load_backbone(renamed)
        except RuntimeError:
            raise InputError(
                "stage1.backbone is not the ResNet that stage1.d2_config builds. "
                "Give both the same depth."
            ) from None

    def losses(self, images: list[Tensor], bones: list[Tensor]) -> dict[str, Tensor]:
        inputs = []
        for image, boxes in zip(images, bones, strict=True):
            classes = boxes.new_zeros(len(boxes)).long()
            truth = Instances(tuple(image.shape), gt_boxes=Boxes(boxes), gt_classes=classes)
            inputs.append({"image": image[None], "instances": truth})
        with EventStorage():
            return self.model(inputs)

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.model.inference([{"image": image[None]}], do_postprocess=False)[0]
        return found.pred_boxes.tensor, found.scores

    def features(self, image: Tensor) -> Tensor:
        colour = (image[None, None] - self.model.pixel_mean) / self.model.pixel_std
        return list(self.backbone()(colour).values())[-2:][0][0]
