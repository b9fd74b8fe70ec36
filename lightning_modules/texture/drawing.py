"""The contour, the orientation field and the difference map, in the excerpt's own pixels."""

import numpy as np

from datamodules.geometry.boxes import upright_box
from lightning_modules.inference.answers import HeatMap, Marks
from lightning_modules.texture.patches import Patch
from lightning_modules.texture.sampling import Grid

_FULL_HEAT = 2  # deviations above the healthy cases


def draw_marks(patch: Patch, grid: Grid, gabor: np.ndarray, disturbance: np.ndarray) -> Marks:
    """It has no fracture box: the most disturbed window is seldom on the fracture."""
    cell = np.array(patch.pixels.shape[::-1]) / [grid.columns + 1, grid.rows + 1]
    centres = (np.indices((grid.rows, grid.columns))[::-1].reshape(2, -1).T + 1) * cell
    angles = np.arctan2(gabor[..., 1], gabor[..., 0]).ravel() / 2
    reach = np.column_stack([np.cos(angles), -np.sin(angles)]) * cell.min() * 0.4
    strokes = np.stack([centres - reach, centres + reach], axis=1)

    corners = patch.to_excerpt.points(centres[[0, -1]] + [-cell / 2, cell / 2])
    heat = patch.as_in_excerpt(np.clip(disturbance / _FULL_HEAT, 0, 1))
    return Marks(
        heat_maps=(HeatMap(heat, upright_box(corners)),),
        lines={
            "contour": [np.vstack([patch.contour, patch.contour[:1]])],
            "orientation": list(patch.to_excerpt.points(strokes)),
        },
    )
