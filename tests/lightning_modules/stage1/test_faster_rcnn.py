import numpy as np
import pytest
import torch

from datamodules.errors import InputError
from experiments.training.stage1 import detector_architecture
from lightning_modules.networks.backbone import create_stages
from lightning_modules.stage1.detector import build_detector
from tests.helpers import configure, needs_detectron2


@needs_detectron2
@pytest.mark.parametrize(("recipe", "name"), [("fast", "resnet18"), ("paper", "resnet50")])
def test_detectron2s_backbone_computes_what_timms_does(recipe, name):
    reference, image = create_stages(name, zero_init_last=False), torch.randn(2, 3, 64, 64)
    reference(image)  # moves the batch norms' statistics off their defaults
    settings, _ = configure(f"recipe={recipe}")
    architecture = detector_architecture(settings.localizer, settings.stage1)
    detector = build_detector(settings.localizer, architecture).eval()
    detector.load_backbone(reference.state_dict())
    ours = detector.model.backbone.bottom_up(image)["res5"]
    torch.testing.assert_close(ours, reference.eval()(image)[-1], atol=1e-3, rtol=1e-3)
    statistics = np.multiply([reference.pretrained_cfg[key] for key in ("mean", "std")], 255)
    normalised = [detector.model.pixel_mean.flatten(), detector.model.pixel_std.flatten()]
    np.testing.assert_allclose(normalised, statistics, rtol=1e-5)
    with pytest.raises(InputError, match="same depth"):
        detector.load_backbone(create_stages("resnet34").state_dict())
