"""Stand-ins for trained parts, whose answers are known."""

import numpy as np
import pandas as pd

from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.images.radiograph import fingerprint, read_image


class FixedFinder:
    graph = b"fixed"

    def __init__(self, *wrists):
        self.wrists = list(wrists)

    def find(self, pixels):
        return self.wrists


class CohortFinder:
    """It knows a cohort's images, and sees a wrist around each labelled bone."""

    graph = b"cohort"

    def __init__(self, root, bone_share=0.3):
        self.wrists, self.paths = {}, {}
        for row in pd.read_csv(root / "images.csv").itertuples():
            low, high = np.reshape([getattr(row, column) for column in UPRIGHT_COLUMNS], (2, 2))
            size = float((high - low).max() / bone_share)
            self.wrists[row.path] = [Wrist(*((low + high) / 2).tolist(), 90, size, View(row.view))]
            self.paths[fingerprint(read_image(root / row.path).pixels)] = row.path

    def find(self, pixels):
        return self.wrists[self.paths[fingerprint(pixels)]]

    def install(self, monkeypatch):
        """As the finder of runs, and of the bundles that they write."""
        monkeypatch.setattr("experiments.training.inputs.builtin_finder", lambda: self)
        monkeypatch.setattr("lightning_modules.bundle._finder", lambda _: self)
        return self


class ScriptedDetector:
    """Stage 1's network. `answer(grey)` gives rows of x1, y1, x2, y2, score."""

    def __init__(self, answer):
        self.answer = answer

    def __call__(self, grey):
        return np.reshape(self.answer(grey), (-1, 5))
