"""Rebuilds the wrist finder from the FracAtlas download, and scores it."""

from pathlib import Path

from omegaconf import DictConfig

from datamodules.loaders.wrists import Split, read_fracatlas
from datamodules.storage.atomic import claim, replacing
from experiments.pretraining.finder_metrics import finder_metrics
from experiments.pretraining.finder_training import train
from lightning_modules.finder import WEIGHTS, Finder, builtin_finder


def pretrain_finder(images: Path, out: Path, settings: DictConfig) -> str:
    """Writes the weights into `out`, and returns their metrics."""
    training = read_fracatlas(images, Split.TRAINING)
    weights = out / WEIGHTS.name
    with claim(out):
        out.mkdir(exist_ok=True)
        checkpoint = out / "finder-checkpoint.pt"
        graph = train(training, checkpoint, settings.steps, settings.seed, settings.phantoms)
        with replacing(weights) as scratch:
            scratch.write_bytes(graph)
    return f"{score_finder(images, settings, Finder(graph))}\nFinder: {weights}"


def score_finder(images: Path, settings: DictConfig, finder: Finder | None = None) -> str:
    """Without a `finder`, of the one that ships."""
    scored = read_fracatlas(images, Split(settings.scored))
    return finder_metrics(finder or builtin_finder(), scored)
