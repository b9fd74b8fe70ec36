"""Building a detector, which imports only the library that it needs."""

from importlib.util import find_spec
from typing import Any

from datamodules.errors import InputError
from lightning_modules.stage1.interface import Detector
from lightning_modules.stage1.spec import LocalizerKind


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
