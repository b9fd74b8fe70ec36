"""A radiograph in memory."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

MAX_STUDY_IMAGES = 12


class View(StrEnum):
    AP = "AP"
    LA = "LA"
    OBL = "OBL"
    SCAPHOID = "SCAPHOID"  # ulnar deviation, Stecher and the like


@dataclass(frozen=True, eq=False)
class Image:
    """Text that is not known is empty."""

    pixels: np.ndarray  # uint16, as a viewer shows it, and stretched to the full range
    view: View | None = None
    spacing: tuple[float, float] | None = None  # a pixel's width and height: mm, or their ratio
    side: str = ""  # L or R
    patient: str = ""
    visit: str = ""
