"""From a command line to every job's settings, before any job starts."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from experiments.cli import hydra_main, quote_paths

Config = dict[str, Any]
LAUNCHERS = ("local", "gpus", "slurm")
_LAUNCHER_KEYS = ("hydra.launcher", "hydra/launcher")
_NAMED_BY_VALUE = {"recipe", "localizer", "ablation", "preset"}
FILE_SETTINGS = ("data", "out", "init", "stage1.weights", "stage2.weights", "stage1.d2_config")
NO_FILES = (None, "builtin", "pretrained", "random", "fast", "paper")  # their other values


@dataclass(frozen=True)
class Plan:
    jobs: list[Config]  # in Hydra's order; none after --help and the like
    is_sweep: bool
    launcher: str
    arguments: list[str]  # for Hydra, less `launcher=`


def plan_jobs(arguments: list[str]) -> Plan:
    """A dry run of Hydra, so an error in the last job's settings shows at once."""
    launcher, arguments = _take_launcher(arguments)
    if launcher != "local":  # without it, Hydra would silently ignore the launcher
        arguments = ["--multirun", *arguments]
    arguments, swept = _arrange_sweep(_quote(arguments))
    jobs, modes = [], set()
    files: dict[str, list[str]] = {key: [] for key in FILE_SETTINGS}

    def collect(config: DictConfig) -> None:
        jobs.append(plain_config(config))
        if swept:
            jobs[-1]["sweep_folder"] = "/".join(_level(config, key, files) for key in swept)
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
        hydra_main(task, "run")
    finally:
        sys.argv[1:] = given


def slurm_options(plan: Plan, devices: int, out: Path) -> dict[str, Any]:
    """`hydra.launcher`, as conf/hydra/launcher/slurm.yaml and the command line set it."""
    own = [text for text in plan.arguments if text.lstrip("+~").startswith("hydra.launcher")]
    shared = ["hydra/launcher=slurm", f"trainer.devices={devices}", *quote_paths([f"out={out}"])]
    try:
        with hydra.initialize_config_module("experiments.conf", version_base="1.3"):
            config = hydra.compose("run", [*shared, *own], return_hydra_config=True)
    except HydraException as error:
        raise InputError(str(error)) from None
    options: Any = OmegaConf.to_container(config.hydra.launcher, resolve=True)
    del options["_target_"]
    return options


def plain_config(config: DictConfig) -> Config:
    plain: Any = OmegaConf.to_container(config, resolve=True)
    # An unused stage goes, whatever an ablation or a sweep's other jobs say of it.
    if plain["localizer"] in ("annotated", "wrist"):
        plain["stage1"] = None
    if "maps" in plain.get("texture", {}):
        plain["stage2"] = None
    return plain


def _take_launcher(arguments: list[str]) -> tuple[str, list[str]]:
    named = [
        text for text in arguments if text.startswith("launcher=") or text == "hydra/launcher=slurm"
    ]
    launcher = named[-1].partition("=")[2] if named else "local"
    if launcher not in LAUNCHERS:
        raise InputError(f"launcher={launcher} must be one of {', '.join(LAUNCHERS)}.")
    return launcher, [text for text in arguments if text not in named]


def _overrides(arguments: list[str]) -> list[int]:
    return [at for at, text in enumerate(arguments) if "=" in text and not text.startswith("-")]


def _quote(arguments: list[str]) -> list[str]:
    """Quote paths. In a sweep, `init=A,B` names two models, unless that is itself a path."""
    is_sweep = bool({"-m", "--multirun"} & set(arguments))

    def quote(argument: str) -> str:
        key, _, value = argument.partition("=")
        plain_init = is_sweep and key == "init" and not value.startswith(("'", '"'))
        if not plain_init or Path(value).expanduser().exists():
            return quote_paths([argument])[0]
        models = quote_paths([f"init={model}" for model in value.split(",")])
        return "init=" + ",".join(model.removeprefix("init=") for model in models)

    return list(map(quote, arguments))


def _arrange_sweep(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The arguments with the fold changing fastest, and the other settings that are swept.

    Jobs that start together then train different localizers, and do not wait for the same one.
    """
    positions = _overrides(arguments)
    try:
        parsed = OverridesParser.create().parse_overrides([arguments[at] for at in positions])
    except HydraException:
        return arguments, []  # Hydra explains its own syntax errors
    swept = [o.key_or_group for o in parsed if o.is_sweep_override() and o.key_or_group != "fold"]
    if not swept:
        return arguments, []
    overrides = sorted((arguments[at] for at in positions), key=lambda o: o.startswith("fold="))
    after = [text for at, text in enumerate(arguments) if at > positions[0] and at not in positions]
    return [*arguments[: positions[0]], *overrides, *after], swept


def _level(config: DictConfig, key: str, files: dict[str, list[str]]) -> str:
    """A swept setting's folder level. Files are numbered, as their names may be private."""
    if key in _NAMED_BY_VALUE:
        return str(HydraConfig.get().runtime.choices[key])
    value = OmegaConf.select(config, key)
    if key in files and value not in NO_FILES:
        if value not in files[key]:
            files[key].append(value)
        value = files[key].index(value) + 1
    return f"{key}_{value}"
