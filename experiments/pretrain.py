"""Rebuild shipped weights: `python -m experiments.pretrain part=finder images=DIR out=DIR`."""

import logging
from pathlib import Path

from omegaconf import DictConfig

from datamodules.errors import InputError
from experiments.cli import late_imports, run_command

PARTS = ("finder",)


def pretrain(config: DictConfig) -> None:
    if config.part not in PARTS:
        raise InputError(f"Give part=, one of: {', '.join(PARTS)}.")
    if config.images is None or (config.train and config.out is None):
        raise InputError("Give images=, the unpacked FracAtlas download, and out=, a folder.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("experiments").setLevel(logging.INFO)
    with late_imports():
        from experiments.pretraining.finder import pretrain_finder, score_finder

    if config.train:
        print(pretrain_finder(Path(config.images), Path(config.out), config.finder))
    else:
        print(score_finder(Path(config.images), config.finder))


if __name__ == "__main__":
    run_command(pretrain)
