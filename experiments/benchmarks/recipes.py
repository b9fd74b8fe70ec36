"""A recipe's settings, and its untrained networks."""

from importlib.util import find_spec

import numpy as np
from hydra import compose, initialize_config_module

from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.images.image import View
from datamodules.phantom.drawing import draw_wrist
from experiments.sweeps.plan import plain_config
from experiments.training.settings import RunSettings, parse_settings
from experiments.training.stage1 import localizer_spec
from experiments.training.stage2 import detector_spec
from lightning_modules.stage1.module import BoneLocalizer
from lightning_modules.stage2.method import NetworkClassifier
from lightning_modules.stage2.module import FractureDetector
from lightning_modules.training.pretrained import fetch_weights


def recipe_settings(recipe: str, *overrides: str) -> RunSettings:
    localizer = "faster_rcnn" if find_spec("detectron2") else "one_stage"
    with initialize_config_module("experiments.conf", version_base="1.3"):
        config = compose("run", [f"recipe={recipe}", f"localizer={localizer}", *overrides])
        return parse_settings(plain_config(config))


class BareNetworks:
    """Both stages at their largest sizes, with a drawn pair to answer. Nothing is decoded."""

    def __init__(self, recipe: str, height: int) -> None:
        settings = recipe_settings(recipe)
        stage1, stage2 = settings.stage1, settings.stage2
        assert stage1 and stage2
        self.localizer = BoneLocalizer(localizer_spec(settings.localizer, stage1, None)).eval()
        weights = fetch_weights(stage1.backbone, "pretrained", "stage1")
        self.localizer.detector.load_backbone(weights or {})
        self.grey, bone, boxes, _ = draw_wrist(
            View.AP, height, False, True, np.random.default_rng(0)
        )
        spec = detector_spec(stage2, stage2.crop.size, boxes.repeat(10, axis=0))
        self.classifier = NetworkClassifier([FractureDetector(spec).eval()] * stage2.networks)
        self.region = BoneRegion(self.grey, bone, CropFormat(spec.crop_size, 0, None))

    def stage1(self) -> None:
        for _ in View:
            self.localizer.locate(self.grey)

    def stage2(self) -> None:
        self.classifier.assess(dict.fromkeys(View, self.region), "")
