"""Errors that the user can mend."""

from collections.abc import Sequence
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, so commands print it alone."""


class CohortError(InputError):
    """Every error of one cohort, in one message."""

    def __init__(self, root: Path, errors: Sequence[str]) -> None:
        count = "1 error" if len(errors) == 1 else f"{len(errors)} errors"
        super().__init__("\n  ".join([f"The cohort in {root} has {count}:", *errors]))
