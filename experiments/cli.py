"""What the commands add to Hydra: plain paths, folders for sweeps, and short errors."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from datamodules.errors import InputError

_TEXT_KEYS = {
    *("data", "out", "runs", "images", "labels", "sheet"),
    *("stage1.weights", "stage2.weights", "stage1.d2_config"),
    *("bone_classes", "fracture_classes", "ignore_classes"),
}
_NAMED_BY_VALUE = {"recipe", "localizer"}

OmegaConf.register_new_resolver(
    "if_phantom",
    lambda short, full, *, _root_: short if _root_.data is None else full,
    replace=True,
)
OmegaConf.register_new_resolver(
    "cohort_name",
    lambda data: "phantom" if data is None else Path(str(data)).resolve().name,
    replace=True,
)


def quote_paths(arguments: list[str]) -> list[str]:
    """Keep Hydra from reading a path's commas, brackets or digits as its own syntax."""
    quoted = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if (
            equals
            and key.lstrip("+") in _TEXT_KEYS
            and not re.fullmatch(r"null|(['\"]).*\1", value)
        ):
            if not value:
                raise InputError(f"{key}= is empty. Give a value, or leave the setting out.")
            # Shells leave the ~ in key=~/folder alone.
            path = str(Path(value).expanduser()) if value.startswith("~/") else value
            literal = QuotedString(path.replace("${", r"\${"), Quote.single)
            argument = f"{key}={literal.with_quotes()}"
        quoted.append(argument)
    return quoted


def with_sweep_folder(arguments: list[str]) -> list[str]:
    """Add the setting that gives each swept value but the fold's a folder of its own."""
    positions = [i for i, text in enumerate(arguments) if "=" in text and not text.startswith("-")]
    try:
        overrides = OverridesParser.create().parse_overrides([arguments[i] for i in positions])
    except HydraException:
        return arguments  # Hydra explains its own syntax errors
    levels = [
        f"${{{key}}}" if key in _NAMED_BY_VALUE else f"{key}_${{{key}}}"
        for override in overrides
        if override.is_sweep_override() and (key := override.key_or_group) != "fold"
    ]
    if not levels:
        return arguments
    at = positions[-1]
    return [*arguments[:at], f"sweep_folder='{'/'.join(levels)}'", *arguments[at:]]


@contextmanager
def short_errors() -> Iterator[None]:
    """Exit with the message alone where the user can mend the cause."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
