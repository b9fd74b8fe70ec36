"""The maps, each (rows, columns, values), and their differences from a mean map.

Directions are counter-clockwise on screen, as boxes' angles are.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from lightning_modules.texture.sampling import Grid

ORIENTATIONS = 8
CYCLES = (6, 24)  # across the region: the band in which the dominant frequency is sought
BANDWIDTH = 0.3  # the Gabor filter's deviation in frequency, as a share of its frequency
_NEIGHBOURS = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]


def dominant_frequency(pixels: np.ndarray) -> float:
    """Cycles per pixel. The band follows the region's size, so a larger copy gives the same."""
    size = np.sqrt(pixels.size)
    taper = np.outer(*map(np.hanning, pixels.shape)).astype(np.float32)
    power = np.abs(fft.rfft2((pixels - pixels.mean()) * taper)) ** 2
    radius = np.hypot(fft.fftfreq(pixels.shape[0])[:, None], fft.rfftfreq(pixels.shape[1]))
    low, high = (
        min(cycles / size, limit) for cycles, limit in zip(CYCLES, (0.2, 0.35), strict=True)
    )
    band = (radius >= low) & (radius <= high)
    # Radiographs lose power with frequency, so it is the gradient's power that counts.
    weights = power[band] * radius[band] ** 2 + 1e-30
    return float(np.average(radius[band], weights=weights))


def gabor_map(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """The direction in which the stripes run, as the unit vector of twice its angle."""
    stretched = cv2.normalize(pixels, np.empty(0), 0, 1, cv2.NORM_MINMAX, cv2.CV_32F)
    frequency = dominant_frequency(stretched)
    margin = int(np.ceil(1.5 / frequency))
    shape = [fft.next_fast_len(side + 2 * margin) for side in pixels.shape]
    pads = [(margin, full - side - margin) for full, side in zip(shape, pixels.shape, strict=True)]
    spectrum = fft.fft2(np.pad(stretched - stretched.mean(), pads, mode="symmetric"))

    # A Gabor filter is a Gaussian around its frequency, which separates along the two axes.
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    down, across = (
        np.exp(-(((fft.fftfreq(side) / frequency - peak[:, None]) / BANDWIDTH) ** 2) / 2)
        for side, peak in zip(shape, (np.cos(angles), np.sin(angles)), strict=True)
    )
    filtered = spectrum * down.astype(np.float32)[:, :, None] * across.astype(np.float32)[:, None]
    responses = fft.ifft2(filtered, overwrite_x=True)[:, margin:, margin:]
    energy = grid.sums(np.abs(responses[:, : pixels.shape[0], : pixels.shape[1]]) ** 2)
    doubled = 2 * np.pi * _peak(np.log(energy.astype(float) + 1e-30)) / ORIENTATIONS
    return np.stack([np.cos(doubled), np.sin(doubled)], axis=-1)


def _peak(levels: np.ndarray) -> np.ndarray:
    """The highest place along the first axis, which is a ring, refined by a parabola."""
    best = levels.argmax(axis=0)
    before, at, after = (
        np.take_along_axis(levels, (best[None] + step) % len(levels), 0)[0] for step in (-1, 0, 1)
    )
    return best + (after - before) / (2 * (2 * at - before - after) + 1e-12)


def gradient_map(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """The direction from a window's centre to the pixel that differs most, signed by that."""
    smooth, vectors = cv2.medianBlur(pixels.astype(np.float32), 3), []
    for window in map(smooth.__getitem__, grid.windows(pixels.shape)):
        y, x = window.shape[0] // 2, window.shape[1] // 2
        darkest, brightest, at_darkest, at_brightest = cv2.minMaxLoc(window)
        rise, fall = brightest - window[y, x], window[y, x] - darkest
        (far_x, far_y), sign = (at_brightest, np.sign(rise)) if rise >= fall else (at_darkest, -1)
        vectors.append((sign * (far_x - x), sign * (y - far_y)))
    return _unit(np.reshape(vectors, (grid.rows, grid.columns, 2)))


def mrf_map(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """The least-squares weights that predict a pixel from its eight neighbours, row by row."""
    height, width = pixels.shape
    padded = np.pad((pixels - pixels.mean()) / max(pixels.std(), 1e-12), 1, mode="reflect")
    shifted = [padded[1 + dy :, 1 + dx :][:height, :width] for dy, dx in [*_NEIGHBOURS, (0, 0)]]
    terms, moments = np.stack(shifted).astype(float), []
    for rows, columns in grid.windows(pixels.shape):
        # A pixel on the region's edge lacks neighbours.
        inner = [
            slice(max(s.start, 1), min(s.stop, n - 1))
            for s, n in ((rows, height), (columns, width))
        ]
        samples = terms[:, inner[0], inner[1]].reshape(len(terms), -1)
        samples = samples - samples.mean(axis=1, keepdims=True)
        moments.append(samples @ samples.T)
    gram = np.reshape(moments, (grid.rows, grid.columns, len(terms), len(terms)))
    ridge = 1e-9 * np.eye(len(_NEIGHBOURS))  # for a flat window
    return np.linalg.solve(gram[..., :-1, :-1] + ridge, gram[..., :-1, -1:])[..., 0]


def histogram_map(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """The roots of each orientation's share of a window's gradient. It is not in the source."""
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.7)
    right, up = cv2.Sobel(smooth, -1, 1, 0), -cv2.Sobel(smooth, -1, 0, 1)
    place = np.arctan2(up, right) * (ORIENTATIONS / np.pi)
    gaps = place - np.arange(ORIENTATIONS, dtype=np.float32)[:, None, None]
    gaps = np.abs(gaps - ORIENTATIONS * np.round(gaps / ORIENTATIONS))
    sums = grid.sums(np.maximum(1 - gaps, 0) * np.hypot(right, up)).astype(float)
    return np.moveaxis(np.sqrt(sums / (sums.sum(axis=0) + 1e-12)), 0, -1)


def _distance(maps: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.linalg.norm(maps - mean, axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _cosine(maps: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return (maps * _unit(mean)).sum(axis=-1).clip(-1, 1)


class MapKind(NamedTuple):
    compute: Callable[[np.ndarray, Grid], np.ndarray]
    difference: Callable[[np.ndarray, np.ndarray], np.ndarray]  # maps and a mean map, per window


MAPS = {
    # 1 − |cos| of the angle, from the cosine of twice the angle.
    "gabor": MapKind(gabor_map, lambda maps, mean: 1 - np.sqrt((1 + _cosine(maps, mean)) / 2)),
    "gradient": MapKind(gradient_map, lambda maps, mean: 1 - _cosine(maps, mean)),
    "mrf": MapKind(mrf_map, _distance),
    "histogram": MapKind(histogram_map, _distance),
}
