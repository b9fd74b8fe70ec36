"""What the commands add to Hydra: plain paths and short errors."""

import gc
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError

_TEXT_KEYS = {
    *("data", "out", "runs", "images", "labels", "sheet"),
    *("model", "init", "input", "external", "ap", "la", "study", "reference"),
    "hydra.sweep.dir",
    *("stage1.weights", "stage2.weights", "stage1.d2_config"),
    *("bone_classes", "fracture_classes", "ignore_classes"),
}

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


def run_command(command: Callable[[DictConfig], None]) -> None:
    """Call it with the config in `conf/` that has its name, and the command line's settings."""

    @hydra.main(config_path="conf", config_name=command.__name__, version_base="1.3")
    def main(config: DictConfig) -> None:
        with short_errors():
            command(config)

    with short_errors():
        sys.argv[1:] = quote_paths(sys.argv[1:])
    main()


def optional_path(text: str | None) -> Path | None:
    return None if text is None else Path(text)


@contextmanager
def late_imports() -> Iterator[None]:
    """Round the import of torch, which --help and a misspelt setting answer without.

    What libraries make on import lasts, yet the garbage collector would search it again and again,
    and once more at exit. That is a quarter of a command's start-up.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def short_errors() -> Iterator[None]:
    """Exit with the message alone where the user can mend the cause."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
