"""The three maps as they are defined, window by window: for the tests, and to time ours beside."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import fftconvolve
from skimage.filters import gabor_kernel

from lightning_modules.texture.maps import BANDWIDTH, ORIENTATIONS, dominant_frequency
from lightning_modules.texture.sampling import Grid


def _gabor(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    frequency, angles = dominant_frequency(pixels), np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    sigma = 1 / (2 * np.pi * BANDWIDTH * frequency)
    # scikit-image's angle is that of the wave, clockwise.
    kernels = [gabor_kernel(frequency, np.pi / 2 - a, sigma_x=sigma, sigma_y=sigma) for a in angles]
    reach = max(len(kernel) for kernel in kernels)
    padded, vectors = np.pad(pixels - pixels.mean(), reach, mode="symmetric"), []
    for rows, columns in grid.windows(pixels.shape):
        part = padded[rows.start : rows.stop + 2 * reach, columns.start : columns.stop + 2 * reach]
        responses = [fftconvolve(part, k, "same")[reach:-reach, reach:-reach] for k in kernels]
        best = angles[np.argmax([np.sum(np.abs(response) ** 2) for response in responses])]
        vectors.append((np.cos(2 * best), np.sin(2 * best)))
    return np.reshape(vectors, (grid.rows, grid.columns, 2))


def _gradient(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    smooth, vectors = median_filter(pixels, 3, mode="nearest"), []
    for window in map(smooth.__getitem__, grid.windows(pixels.shape)):
        y, x = np.array(window.shape) // 2
        changes = window - window[y, x]
        far_y, far_x = np.unravel_index(np.abs(changes).argmax(), window.shape)
        angle = np.arctan2(y - far_y, far_x - x)
        vectors.append(np.sign(changes[far_y, far_x]) * np.array([np.cos(angle), np.sin(angle)]))
    return np.reshape(vectors, (grid.rows, grid.columns, 2))


def _mrf(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    weights = []
    for rows, columns in grid.windows(pixels.shape):
        part = pixels[
            max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1
        ]
        blocks = np.lib.stride_tricks.sliding_window_view(part.astype(float), (3, 3)).reshape(-1, 9)
        design = np.column_stack([np.delete(blocks, 4, axis=1), np.ones(len(blocks))])
        weights.append(np.linalg.lstsq(design, blocks[:, 4])[0][:8])
    return np.reshape(weights, (grid.rows, grid.columns, 8))


REFERENCE_MAPS = {"gabor": _gabor, "gradient": _gradient, "mrf": _mrf}
