"""Study heads, losses and backbones by name, the user's own among them.

A run imports the class that its settings name. A bundle only stores that name, and finds it here
if the user has imported its module, or installed it under the entry point group `scaphoid.parts`.
"""

import hashlib
import inspect
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from datamodules.errors import InputError

_REGISTERED: dict[str, type] = {}


class NotInstalledError(InputError):
    """No part has that name."""


class Part:
    """A subclass registers itself, as module.Class and under any `name` that it gives."""

    def __init_subclass__(cls, name: str = "", **more: Any) -> None:
        super().__init_subclass__(**more)
        _REGISTERED[f"{cls.__module__}.{cls.__qualname__}"] = cls
        if name:
            _REGISTERED[name] = cls


def find_part[Kind](name: str, kind: type[Kind]) -> type[Kind]:
    """It imports nothing that `name` points to, since the name may come from a bundle."""
    if name not in _REGISTERED:
        for installed in entry_points(group="scaphoid.parts"):
            installed.load()
    if name not in _REGISTERED:
        raise NotInstalledError(
            f"The {kind.__name__} {name} is not installed. Install its package, or import its "
            "module first: for a command, pass parts=MODULE."
        )
    if not issubclass(_REGISTERED[name], kind):
        raise InputError(f"{name} is no subclass of {kind.__module__}.{kind.__name__}.")
    return _REGISTERED[name]


def import_parts(module: str) -> None:
    """Only for a name that the user has typed."""
    try:
        import_module(module)
    except (ImportError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"The module {module} cannot be imported ({error}). Put it in the working folder, or "
            "on PYTHONPATH."
        ) from None


def source_digest(part: type) -> str:
    """Of the files that define the class and its bases, so that an edit makes another run."""
    own = (base for base in part.__mro__ if issubclass(base, Part) and Part not in base.__bases__)
    files = sorted({inspect.getfile(base) for base in own if base is not Part})
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
