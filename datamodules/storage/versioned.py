"""JSON files that state their format version."""

import json
import tomllib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from datamodules.errors import InputError


def write_versioned_json(path: Path, content: dict[str, Any], version: int) -> None:
    text = json.dumps({"format_version": version, **content}, indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def read_versioned_json(path: Path, newest: int) -> tuple[int, dict[str, Any]]:
    """The format version, and the rest."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = int(content.pop("format_version"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it.") from None
    if version > newest:
        raise InputError(
            f"{path} has format {version}, and this release reads up to {newest}. Upgrade scaphoid."
        )
    return version, content


@cache
def package_version() -> str:
    """A checkout that was never installed has its version in pyproject.toml only."""
    with suppress(OSError, KeyError):
        project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())[
            "project"
        ]
        if project["name"] == "scaphoid":
            return project["version"]
    return metadata.version("scaphoid")


def damaged(path: Path, cause: object) -> InputError:
    first_line = str(cause).strip().partition("\n")[0]
    return InputError(
        f"{path} is missing or damaged ({first_line}). Copy it again, or delete its folder and "
        "train again."
    )
