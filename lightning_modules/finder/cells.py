"""What the finder's network takes, and what it gives for each cell of its grid."""

from functools import lru_cache

import numpy as np

from datamodules.images.image import View

STRIDE = 16  # pixels a cell
WINDOW = 112  # the side of the upright window in which a wrist is measured
WRIST_PIXELS = 56  # a wrist's size in that window
VIEWS = (View.AP, View.LA, View.OBL)

# The channels of a cell
HEAT = 0  # the logit that a wrist's centre is near
OFFSET = slice(1, 3)  # from the cell's centre to the wrist's, in cells
DIRECTION = slice(3, 5)  # cosine and sine
LOG_SIZE = 5  # of the size over WRIST_PIXELS
INVERTED = 6  # a logit
VIEW = slice(7, 10)  # a logit for each of VIEWS
CHANNELS = 10


@lru_cache
def cell_centres(rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 2) as x and y, in pixels. Callers share the array."""
    return (np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) + 0.5) * STRIDE


def standardised(grey: np.ndarray) -> np.ndarray:
    """Grey values in [0, 1] to the network's input. The floor keeps a blank image flat."""
    return (grey - grey.mean()) / (grey.std() + np.float32(0.005))
