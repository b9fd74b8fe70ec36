"""Searches the whole image coarsely, then measures each candidate upright at a standard size."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from lightning_modules.finder import cells, readout
from lightning_modules.finder.poses import moved
from lightning_modules.finder.pyramid import Pyramid
from lightning_modules.inference.onnx_session import open_session

WEIGHTS = Path(__file__).with_name("finder.onnx")
THRESHOLD = 0.6  # the least score of a wrist, chosen on the validation blocks

_SEARCHED_SIDES = (240, 96)  # the image is shrunk to the area of each of these squares
_CANDIDATE = 0.05  # the score under which a candidate is dropped at once
_MOST_CANDIDATES = 8
_MOST_ROUNDS = 2
_SETTLED = 0.04  # of the wrist's size
_SHORTEST_SIDE = 24  # pixels; anything smaller shows no wrist


class Finder:
    """Runs the ONNX `graph` that `experiments.pretrain` writes. Threads may share one."""

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        self._session = open_session(graph)

    def __reduce__(self) -> tuple[type["Finder"], tuple[bytes]]:
        return Finder, (self.graph,)  # a session cannot be copied or sent to a worker

    def find(self, pixels: np.ndarray, threshold: float = THRESHOLD) -> list[Wrist]:
        """The wrists in uint16 H×W square pixels, best first."""
        image = Pyramid(pixels)
        if image.is_blank or min(image.box[2:] - image.box[:2]) < _SHORTEST_SIDE:
            return []
        candidates = [wrist for side in _SEARCHED_SIDES for wrist in self._search(image, side)]
        wrists: list[Wrist] = []
        for candidate in _best_first(candidates)[:_MOST_CANDIDATES]:
            if _is_among(candidate, wrists):
                continue
            wrist = self._measure(image, candidate, with_mirror_image=False)
            if wrist.score < _CANDIDATE or _is_among(wrist, wrists):
                continue
            wrist = self._settle(image, wrist)
            if wrist.score >= threshold and not _is_among(wrist, wrists):
                wrists.append(wrist)
        return _best_first(wrists)

    def _search(self, image: Pyramid, side: int) -> list[Wrist]:
        extent = image.box[2:] - image.box[:2]
        zoom = side / math.sqrt(extent.prod())
        width, height = (cells.STRIDE * math.ceil(n * zoom / cells.STRIDE) for n in extent)
        centre = (image.box[:2] + image.box[2:]) / 2
        mapping = Affine.similarity((width / 2, height / 2), zoom) @ Affine.similarity(-centre)
        grey = image.window(mapping, (width, height), image.seems_inverted)
        found = readout.peaks(self._cells(grey, rough=True), _CANDIDATE)
        return [_in_image(wrist, mapping, image.seems_inverted) for wrist in found]

    def _settle(self, image: Pyramid, wrist: Wrist) -> Wrist:
        """Measures until the wrist stays put, so that the search's rough guess leaves no trace."""
        for _ in range(_MOST_ROUNDS):
            before, wrist = wrist, self._measure(image, wrist, with_mirror_image=True)
            step = math.dist(wrist.centre, before.centre) + abs(wrist.size - before.size)
            if step < _SETTLED * wrist.size or wrist.score < _CANDIDATE:
                break
        return wrist

    def _measure(self, image: Pyramid, wrist: Wrist, with_mirror_image: bool) -> Wrist:
        """The window hardly depends on the image's pose, and so neither does the result."""
        mapping = wrist.to_upright(cells.WINDOW, cells.WINDOW / cells.WRIST_PIXELS)
        grey = image.window(mapping, (cells.WINDOW, cells.WINDOW), wrist.inverted)
        grid = self._cells(grey)
        if with_mirror_image:
            grid = (grid + readout.mirrored_back(self._cells(grey[:, ::-1]))) / 2
        found = readout.wrist_near(grid, np.full(2, cells.WINDOW / 2))
        return _in_image(found, mapping, wrist.inverted)

    def _cells(self, grey: np.ndarray, rough: bool = False) -> np.ndarray:
        """`rough` computes in 8 bits, which is twice as fast and does for a first guess."""
        inputs = {"grey": cells.standardised(grey)[None, None], "rough": np.array(rough)}
        return self._session.run(None, inputs)[0][0]


@cache
def builtin_finder() -> Finder:
    """The one that ships in the package."""
    if not WEIGHTS.is_file():
        raise InputError(f"The wrist finder {WEIGHTS} is missing. Install the package again.")
    return Finder(WEIGHTS.read_bytes())


def _in_image(wrist: Wrist, to_window: Affine, window_was_inverted: bool) -> Wrist:
    return replace(moved(wrist, to_window.inverse), inverted=wrist.inverted != window_was_inverted)


def _is_among(wrist: Wrist, others: list[Wrist]) -> bool:
    return any(math.dist(wrist.centre, other.centre) < 0.6 * other.size for other in others)


def _best_first(wrists: list[Wrist]) -> list[Wrist]:
    return sorted(wrists, key=lambda wrist: -wrist.score)
