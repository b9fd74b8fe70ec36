"""A recipe's settings, and its untrained networks."""

from importlib.util import find_spec

import numpy as np
from hydra import compose, initialize_config_module

from datamodules.cohort.studies import Sighting
from datamodules.geometry.crops import CropFormat
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.framing import Framing, WholeImage, WristWindow
from datamodules.geometry.mapping import Affine
from datamodules.images.image import View
from datamodules.phantom.drawing import draw_wrist
from experiments.sweeps.plan import plain_config
from experiments.training.plan import fit_plan, network_spec
from experiments.training.settings import RunSettings, Stage2Settings, parse_settings
from experiments.training.stage1 import detector_architecture
from lightning_modules.stage1.detector import build_detector
from lightning_modules.stage1.localizers import NetworkLocalizer
from lightning_modules.stage1.module import TorchBoneDetector
from lightning_modules.stage1.spec import LocalizerSpec
from lightning_modules.stage2.committee import TorchCropReader
from lightning_modules.stage2.method import NetworkMethod
from lightning_modules.stage2.network import build_network
from lightning_modules.training.pretrained import fetch_weights

PAIR = View.AP, View.LA


def recipe_settings(recipe: str, *overrides: str) -> RunSettings:
    localizer = "faster_rcnn" if find_spec("detectron2") else "one_stage"
    with initialize_config_module("experiments.conf", version_base="1.3"):
        config = compose("run", [f"recipe={recipe}", f"localizer={localizer}", *overrides])
        return parse_settings(plain_config(config))


class BareNetworks:
    """Both stages at their largest sizes, with a drawn pair to answer. Nothing is decoded."""

    def __init__(self, recipe: str, height: int) -> None:
        settings = recipe_settings(recipe)
        assert settings.stage2
        phantom = draw_wrist(View.AP, height, False, True, np.random.default_rng(0))
        wrist = None if settings.finder == "none" else phantom.wrist
        excerpt = Excerpt(phantom.grey.astype(np.uint16) * 257, Affine(), wrist)
        self.sightings = [Sighting(view, excerpt, phantom.bone) for view in PAIR]
        self.localizer = _localizer(settings)
        self.method = _method(settings.stage2, phantom.fractures.repeat(10, axis=0))

    def stage1(self) -> None:
        for sighting in self.sightings:
            self.localizer.locate(sighting.excerpt)

    def stage2(self) -> None:
        self.method.assess(self.sightings, "")


def _localizer(settings: RunSettings) -> NetworkLocalizer:
    stage1, kind = settings.stage1, settings.localizer
    assert stage1
    framing: Framing = WristWindow(stage1.wrist_pixels, 1, stage1.clahe_clip)
    if settings.finder == "none":
        framing = WholeImage(stage1.long_side, stage1.short_side, stage1.clahe_clip)
    architecture = detector_architecture(kind, stage1)
    detector = build_detector(kind, architecture)
    detector.load_backbone(fetch_weights(stage1.backbone, "pretrained", "stage1") or {})
    spec = LocalizerSpec(kind, architecture, framing, stage1.min_score, stage1.confident_score)
    return NetworkLocalizer(spec, TorchBoneDetector(detector))


def _method(stage2: Stage2Settings, boxes: np.ndarray) -> NetworkMethod:
    crop_format = CropFormat(stage2.crop.size, stage2.crop.margin, stage2.crop.clahe_clip)
    spec = network_spec(stage2, fit_plan(stage2, crop_format, set(PAIR), boxes))
    return NetworkMethod(spec, TorchCropReader(spec, [build_network(spec)] * spec.networks))
