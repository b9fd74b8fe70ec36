"""From a command line to every job's settings, before any job starts."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from experiments.cli import quote_paths

Config = dict[str, Any]
LAUNCHERS = ("local", "gpus", "slurm")
_LAUNCHER_KEYS = ("hydra.launcher", "hydra/launcher")
_NAMED_BY_VALUE = {"recipe", "localizer", "ablation", "preset"}


@dataclass(frozen=True)
class Plan:
    jobs: list[Config]  # in Hydra's order; none after --help and the like
    is_sweep: bool
    launcher: str
    arguments: list[str]  # for Hydra, less `launcher=`


def plan_jobs(arguments: list[str]) -> Plan:
    """A dry run of Hydra, so a fault in the last job's settings shows at once."""
    launcher, arguments = _take_launcher(arguments)
    arguments = _arrange_sweep(arguments)
    if launcher != "local":  # without it, Hydra would silently ignore the launcher
        arguments = ["--multirun", *arguments]
    jobs, modes = [], set()

    def collect(config: DictConfig) -> None:
        jobs.append(plain_config(config))
        modes.add(HydraConfig.get().mode)

    dry = [text for text in arguments if not text.lstrip("+~").startswith(_LAUNCHER_KEYS)]
    with TemporaryDirectory() as scratch:
        call_hydra(collect, dry, quote_paths([f"hydra.sweep.dir={scratch}"]))
    if RunMode.RUN in modes and dry != arguments:
        raise InputError("A launcher's settings need launcher=slurm, launcher=gpus or -m.")
    return Plan(jobs, RunMode.MULTIRUN in modes, launcher, arguments)


def call_hydra(task: Callable[[DictConfig], None], arguments: list[str], more: list[str]) -> None:
    """Hydra's parser wants all overrides in one row, so `more` goes in before the first."""
    at = next(iter(_overrides(arguments)), len(arguments))
    given = sys.argv[1:]
    sys.argv[1:] = [*arguments[:at], *more, *arguments[at:]]
    try:
        hydra.main("../conf", "run", version_base="1.3")(lambda config: task(config))()
    finally:
        sys.argv[1:] = given


def plain_config(config: DictConfig) -> Config:
    plain: Any = OmegaConf.to_container(config, resolve=True)
    # An unused stage goes, whatever an ablation or a sweep's other jobs say of it.
    if plain["localizer"] in ("annotated", "wrist"):
        plain["stage1"] = None
    if "maps" in plain.get("texture", {}):
        plain["stage2"] = None
    return plain


def _take_launcher(arguments: list[str]) -> tuple[str, list[str]]:
    named = [text for text in arguments if text.startswith("launcher=")]
    launcher = named[-1].partition("=")[2] if named else "local"
    if launcher not in LAUNCHERS:
        raise InputError(f"launcher={launcher} must be one of {', '.join(LAUNCHERS)}.")
    return launcher, [text for text in arguments if text not in named]


def _overrides(arguments: list[str]) -> list[int]:
    return [at for at, text in enumerate(arguments) if "=" in text and not text.startswith("-")]


def _arrange_sweep(arguments: list[str]) -> list[str]:
    """Give each swept setting but the fold a folder level, and let the fold change fastest.

    Jobs that start together then train different localizers, and do not wait for the same one.
    """
    positions = _overrides(arguments)
    try:
        parsed = OverridesParser.create().parse_overrides([arguments[at] for at in positions])
    except HydraException:
        return arguments  # Hydra explains its own syntax errors
    levels = [
        f"${{hydra:runtime.choices.{key}}}" if key in _NAMED_BY_VALUE else f"{key}_${{{key}}}"
        for override in parsed
        if override.is_sweep_override() and (key := override.key_or_group) != "fold"
    ]
    if not levels:
        return arguments
    overrides = sorted((arguments[at] for at in positions), key=lambda o: o.startswith("fold="))
    after = [text for at, text in enumerate(arguments) if at > positions[0] and at not in positions]
    return [*arguments[: positions[0]], f"sweep_folder='{'/'.join(levels)}'", *overrides, *after]
