"""Stage 2's training studies and networks, without a run around them."""

import numpy as np
import torch

from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.images.image import View
from datamodules.loaders.augmentation import CropAugmentation
from datamodules.loaders.crops import (
    CropDataModule,
    CropSamples,
    Jitter,
    LabelledRegion,
    TrainingStudy,
)
from datamodules.phantom.drawing import draw_wrist
from experiments.training.plan import fit_plan, network_spec
from experiments.training.stage2 import untrained_module

FORMAT = CropFormat(64, 0.1, 2)


def drawn_studies(shelf, count, views=(View.AP, View.LA), shown_in=tuple(View)):
    """Every second one is fractured."""
    studies = []
    for number in range(count):
        rng, regions = np.random.default_rng(number), []
        for view in views:
            phantom = draw_wrist(view, 200, False, number % 2 and view in shown_in, rng)
            region = BoneRegion.cut(phantom.grey.astype(np.uint16) * 257, phantom.bone, FORMAT)
            regions.append(LabelledRegion.shelve(shelf, view, region, phantom.fractures))
        studies.append(TrainingStudy(str(number), regions, number % 2))
    return studies


def data_module(studies, steps=10, workers=0, jitter=0, **augmentation):
    samples = CropSamples(studies, CropAugmentation(**augmentation), Jitter(jitter, jitter))
    return CropDataModule(
        samples, [], balanced=False, steps=steps, batch_size=8, seed=0, workers=workers
    )


def untrained(stage2, boxes, crop_format=FORMAT):
    """The spec and the module that these settings give."""
    torch.manual_seed(0)
    spec = network_spec(stage2, fit_plan(stage2, crop_format, set(stage2.views), boxes))
    return spec, untrained_module(stage2, spec, stage2.schedule.fitted(8))
