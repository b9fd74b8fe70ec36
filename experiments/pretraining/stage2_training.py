"""Trains the built-in model's network on crops of any bone, with or without a fracture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader

from callbacks.tracking import Tracker
from datamodules.geometry.crops import CropFormat
from datamodules.images.image import View
from datamodules.loaders.batches import LabelledCrop, LabelledCrops, collate_studies
from datamodules.loaders.degradation import Degradation
from datamodules.loaders.fracture_patches import FracturePatches, OutlinedImage, PatchShares
from datamodules.loaders.sampling import TrainingStream
from experiments.training.trainer import Hardware, fit
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage2.losses import Loss
from lightning_modules.stage2.module import FractureModule
from lightning_modules.stage2.network import FractureNetwork, build_network
from lightning_modules.stage2.spec import Architecture, NetworkSpec, Plan, Selection
from lightning_modules.training.pretrained import fetch_weights
from lightning_modules.training.schedule import Schedule

_ARCHITECTURE = Architecture(
    backbone="resnet18.tv_in1k",
    levels=2,
    channels=64,
    context=False,
    pyramid=True,
    shared_heads=True,
    head="any_view",
    fusion=True,
    peak_cells=4,
)
# The median boxes of the smallest, middle and largest third of the training crops' fractures.
_ANCHOR_SHAPES = [(24.0, 14.0), (40.0, 22.0), (66.0, 32.0)]
_ANCHOR_ANGLES = [-90.0, -45.0, 0.0, 45.0]


@dataclass(frozen=True)
class Recipe:
    hold_out: bool
    seed: int
    weights: str  # pretrained, random, or a file
    crop: CropFormat
    shares: PatchShares
    degradation: Degradation
    schedule: Schedule

    @property
    def spec(self) -> NetworkSpec:
        shapes = [_ANCHOR_SHAPES] * _ARCHITECTURE.levels
        plan = Plan(self.crop, shapes, _ANCHOR_ANGLES, list(View), boxes=True)
        return NetworkSpec(_ARCHITECTURE, plan, Selection(200, 0.1, 5), mirror=True)


class PatchStudies:
    """Makes each patch a study of one crop. The network's head treats all views alike."""

    def __init__(self, images: list[OutlinedImage], recipe: Recipe) -> None:
        self.crop = crop = recipe.crop
        sides = 1 + 2 * crop.margin
        self.patches = FracturePatches(images, crop.size, sides, recipe.shares, recipe.degradation)

    def __call__(self, _: int, rng: np.random.Generator) -> LabelledCrops:
        grey, boxes = self.patches.draw(rng)
        crop = LabelledCrop(self.crop.normalized(grey), View.AP, boxes)
        return LabelledCrops([crop], int(len(boxes) > 0))


class PatchData(pl.LightningDataModule):
    def __init__(self, images: list[OutlinedImage], recipe: Recipe, workers: int) -> None:
        super().__init__()
        self.batch_size, self.workers = recipe.schedule.batch_size, workers
        length = recipe.schedule.steps * self.batch_size
        studies = PatchStudies(images, recipe)
        self.stream = TrainingStream(studies, np.arange(length), length, recipe.seed)

    def train_dataloader(self) -> DataLoader:
        return self.stream.batches(self.batch_size, collate_studies, self.workers, self.trainer)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.stream, sampler=[])  # nothing to validate on


def train(images: list[OutlinedImage], recipe: Recipe, folder: Path) -> FractureNetwork:
    """Goes on from what `folder` holds."""
    pl.seed_everything(recipe.seed, verbose=False)
    network, hardware = build_network(recipe.spec), Hardware()
    module = FractureModule(network, Loss(2, 0.11), Matcher(0.35, 0.25, 30), recipe.schedule)
    if weights := fetch_weights(_ARCHITECTURE.backbone, recipe.weights, "stage2"):
        backbone = module.pretrained_part()
        backbone.load_state_dict({name: weights[name] for name in backbone.state_dict()})
    data = PatchData(images, recipe, hardware.loader_workers)
    fit(module, data, hardware, stage="stage2", folder=folder, seed=recipe.seed, tracker=Tracker())
    return network.eval()
