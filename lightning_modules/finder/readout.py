"""From the network's cells (H, W, C) to wrists, in the pixels that the network saw."""

import cv2
import numpy as np

from datamodules.geometry.wrist import Wrist
from lightning_modules.finder import cells

# AP shades into OBL, so a sure view need not be certain. But AP or LA must be ruled out.
_SURE_VIEW = 0.75
_RULED_OUT = 0.02
_REACH = 12  # pixels: the deviation of the Gaussian that weighs the cells around a point


def peaks(grid: np.ndarray, least: float) -> list[Wrist]:
    """One for each cell whose heat is at least that probability, and beats its neighbours'."""
    heat = _sigmoid(grid[..., cells.HEAT])
    is_peak = (heat >= least) & (heat == cv2.dilate(heat, np.ones((3, 3), np.uint8)))
    votes = cells.cell_centres(*heat.shape) + grid[..., cells.OFFSET] * cells.STRIDE
    return [wrist_near(grid, point) for point in votes[is_peak]]


def wrist_near(grid: np.ndarray, point: np.ndarray) -> Wrist:
    """A mean of the cells, weighted by heat and nearness: it never jumps from cell to cell."""
    centres = cells.cell_centres(*grid.shape[:2])
    nearness = -0.5 * ((centres - point) ** 2).sum(axis=-1) / _REACH**2
    log_heat = -np.logaddexp(0, -grid[..., cells.HEAT])
    weights = _softmax(nearness + log_heat)
    mean = np.tensordot(weights, grid, 2)
    x, y = np.tensordot(weights, centres, 2) + mean[cells.OFFSET] * cells.STRIDE
    cosine, sine = mean[cells.DIRECTION]
    views = _softmax(mean[cells.VIEW])
    frontal, lateral, _ = views
    return Wrist(
        float(x),
        float(y),
        direction=float(np.degrees(np.arctan2(sine, cosine)) % 360),
        size=float(cells.WRIST_PIXELS * np.exp(mean[cells.LOG_SIZE].clip(-1.5, 1.5))),
        view=cells.VIEWS[views.argmax()],
        view_is_sure=bool(views.max() >= _SURE_VIEW and min(frontal, lateral) < _RULED_OUT),
        inverted=bool(mean[cells.INVERTED] > 0),
        score=float(_sigmoid(mean[cells.HEAT])),
    )


def mirrored_back(grid: np.ndarray) -> np.ndarray:
    """The cells of a mirror image, as they apply to the image itself."""
    back = grid[:, ::-1].copy()
    back[..., [cells.OFFSET.start, cells.DIRECTION.start]] *= -1
    return back


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max())
    return powers / powers.sum()
