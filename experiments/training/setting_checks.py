"""From a command's plain settings to checked ones."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from datamodules.errors import InputError


def validated[Settings](kind: type[Settings], config: dict[str, Any]) -> Settings:
    try:
        return TypeAdapter(kind).validate_python(config)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()
        ]
        raise InputError("\n  ".join(["These settings are not valid:", *problems])) from None
