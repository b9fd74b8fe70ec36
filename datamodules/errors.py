"""Errors that the user can mend."""

from collections.abc import Sequence
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, so commands print it alone."""


class CohortError(InputError):
    """Every fault of one cohort, in one message."""

    def __init__(self, root: Path, faults: Sequence[str]) -> None:
        count = "1 fault" if len(faults) == 1 else f"{len(faults)} faults"
        super().__init__("\n  ".join([f"The cohort in {root} has {count}:", *faults]))
