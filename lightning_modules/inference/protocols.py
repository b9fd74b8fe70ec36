"""What the pipeline asks of its parts. Networks are plain callables on NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from datamodules.cohort.studies import Sighting
from datamodules.geometry.excerpts import Excerpt
from datamodules.images.image import View
from lightning_modules.inference.answers import Finding
from lightning_modules.stage1.spec import LocalizerKind

Tensors = dict[str, np.ndarray]
Turn = Callable[[Sighting], float]  # the degrees that make its limb point up


class Stored(NamedTuple):
    """A part as a bundle keeps it."""

    spec: Any  # all that it takes to rebuild it, its weights aside
    tensors: dict[str, Tensors]  # by the name of their file


class BoneDetector(Protocol):
    """Stage 1's network. Its input is uint8 (H, W)."""

    def __call__(self, grey: np.ndarray) -> np.ndarray:
        """Rows of x1, y1, x2, y2, score, best first."""

    def describe(self, grey: np.ndarray) -> np.ndarray:
        """The backbone's mean features at stride 16."""

    def tensors(self) -> Tensors: ...


class Detections(NamedTuple):
    logit: float  # the study's
    boxes: list[np.ndarray]  # for each crop, rows of cx, cy, w, h, angle, score, after NMS
    heat_maps: np.ndarray  # (P, S/8, S/8)


class CropReader(Protocol):
    """Stage 2's networks."""

    def __call__(self, crops: np.ndarray, views: np.ndarray) -> Detections:
        """One study's crops, uint8 (P, S, S), and their views' positions in `View`, int64 (P,)."""

    def tensors(self) -> Tensors: ...


class Localizer(Protocol):
    """Stage 1."""

    @property
    def kind(self) -> LocalizerKind: ...

    def locate(self, excerpt: Excerpt) -> np.ndarray:
        """Rows of x1, y1, x2, y2, score in the excerpt's pixels, best first."""

    def objection(self, sighting: Sighting) -> str:
        """Why this is not the bone after all, or nothing."""

    def stored(self) -> Stored: ...


class Method(Protocol):
    """Stage 2: the networks, or the texture method."""

    @property
    def views(self) -> Sequence[View]:
        """Those that it was trained on."""

    def objection(self, sighting: Sighting) -> str:
        """Why it cannot judge this bone, or nothing."""

    def assess(self, sightings: Sequence[Sighting], side: str) -> Finding:
        """For one study. `side` is L, R or empty."""

    def stored(self) -> Stored: ...
