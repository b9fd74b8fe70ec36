"""What the commands add to Hydra: plain paths, plain log lines and short errors."""

import atexit
import errno
import gc
import logging
import os
import re
import sys
import tempfile
from argparse import Action, ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from experiments import INTERRUPTED

_TEXT_KEYS = {
    *("data", "out", "runs", "images", "labels", "sheet"),
    *("model", "init", "input", "external", "ap", "la", "study", "reference", "parts"),
    "hydra.sweep.dir",
    *("stage1.weights", "stage2.weights", "stage1.d2_config"),
    *("bone_classes", "fracture_classes", "healthy_classes", "ignore_classes"),
    *("columns", "values", "views", "labelling"),
}
_PACKAGES = ("__main__", "callbacks", "datamodules", "experiments", "lightning_modules")
_ERROR_LINES_SHOWN = 20
_DISK_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), os.strerror(errno.EFBIG))

OmegaConf.register_new_resolver(
    "if_phantom",
    lambda short, full, *, _root_: short if _root_.data is None else full,
    replace=True,
)
OmegaConf.register_new_resolver(
    "if_finder",
    lambda wrists, whole, *, _root_: whole if _root_.finder == "none" else wrists,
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

    def main(config: DictConfig) -> None:
        with short_errors(), plain_logging():
            command(config)

    with short_errors():
        sys.argv[1:] = quote_paths(sys.argv[1:])
    hydra_main(main, command.__name__)


def hydra_main(task: Callable[[DictConfig], None], config_name: str) -> None:
    """Hydra 1.3 gives argparse one help that is no text, which Python 3.14 refuses."""
    add_argument = ArgumentParser.add_argument

    def with_plain_help(parser: ArgumentParser, *names: str, **settings: Any) -> Action:
        if not isinstance(settings.get("help") or "", str):
            settings["help"] = "Install or uninstall shell completion"
        return add_argument(parser, *names, **settings)

    ArgumentParser.add_argument = with_plain_help  # type: ignore[assignment, method-assign]
    try:
        # Hydra finds `conf` from the module of the function that it is given.
        hydra.main("conf", config_name, version_base="1.3")(lambda config: task(config))()
    finally:
        ArgumentParser.add_argument = add_argument  # type: ignore[method-assign]


def optional_path(text: str | None) -> Path | None:
    return None if text is None else Path(text)


@contextmanager
def late_imports() -> Iterator[None]:
    """Around the import of torch, which --help and a misspelt setting answer without.

    What libraries make on import lasts, yet the garbage collector would search it again and again,
    and once more at exit. That is a quarter of a command's start-up.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if "triton" in sys.modules:  # it would list its frozen objects as leaks
            atexit.register(gc.unfreeze)


@contextmanager
def plain_logging() -> Iterator[None]:
    """Our packages' messages from INFO on go to the standard output, as they are."""
    handler = logging.StreamHandler(sys.stdout)
    loggers = [logger for logger in map(logging.getLogger, _PACKAGES) if logger.propagate]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        logger.propagate = False  # some libraries give the root logger a handler too
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


@contextmanager
def short_errors() -> Iterator[None]:
    """Exit with the message alone where the user can mend the cause."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {_capped(str(error))}")
    except KeyboardInterrupt:
        print(INTERRUPTED, file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if cause := _disk_full(error):
            sys.exit(f"Error: {cause}. Make room, or choose another out=, and run it again.")
        raise


def _capped(message: str) -> str:
    lines = message.splitlines()
    if len(lines) <= _ERROR_LINES_SHOWN + 1:
        return message
    try:
        # Only the user can read this file, which may name patients.
        descriptor, path = tempfile.mkstemp(prefix="scaphoid-errors-", suffix=".txt")
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
            print(message, file=file)
    except OSError:
        return message
    rest = f"  ... and {len(lines) - _ERROR_LINES_SHOWN} more. The whole list is in {path}"
    return "\n".join([*lines[:_ERROR_LINES_SHOWN], rest])


def _disk_full(error: BaseException | None) -> str:
    """By the text, and down the chain: torch and safetensors raise classes of their own."""
    if error is None:
        return ""
    named = (cause for cause in _DISK_FULL if cause in str(error))
    return next(named, "") or _disk_full(error.__cause__ or error.__context__)
