"""The built-in synthetic cohort: drawn wrists, for trying the system without patient data."""

from datamodules.phantom.writer import write_phantom_cohort

__all__ = ["write_phantom_cohort"]
