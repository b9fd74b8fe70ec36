"""The built-in synthetic cohort: drawn wrists, for trying the system without patient data."""

from datamodules.phantom.drawing import Phantom, draw_wrist
from datamodules.phantom.writer import write_phantom_cohort

__all__ = ["Phantom", "draw_wrist", "write_phantom_cohort"]
