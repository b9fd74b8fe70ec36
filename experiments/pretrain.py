"""Rebuild shipped weights: `python -m experiments.pretrain part=finder images=DIR out=DIR`."""

import logging
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from experiments.cli import late_imports, run_command

PARTS = ("finder", "stage2")


def pretrain(config: DictConfig) -> None:
    if config.part not in PARTS:
        raise InputError(f"Give part=, one of: {', '.join(PARTS)}.")
    if config.images is None or (config.train and config.out is None):
        raise InputError("Give images=, the unpacked FracAtlas download, and out=, a folder.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("experiments").setLevel(logging.INFO)
    print(_finder(config) if config.part == "finder" else _stage2(config))


def _finder(config: DictConfig) -> str:
    with late_imports():
        from experiments.pretraining.finder import pretrain_finder, score_finder

    if config.train:
        return pretrain_finder(Path(config.images), Path(config.out), config.finder)
    return score_finder(Path(config.images), config.finder)


def _stage2(config: DictConfig) -> str:
    with late_imports():
        from experiments.pretraining.stage2 import pretrain_stage2, score_stage2

    if config.train:
        settings: Any = OmegaConf.to_object(config.stage2)
        return pretrain_stage2(Path(config.images), Path(config.out), settings)
    return score_stage2(Path(config.images))


if __name__ == "__main__":
    run_command(pretrain)
