"""A model whose answers are known: it takes a white bar in the middle for a fracture."""

import cv2
import numpy as np

from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.answers import Finding, Marks
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage1.localizers import WristLocalizer

NOTE = "It has never seen a scaphoid."
BAR = (50, 90, 74, 96)  # x1, y1, x2, y2


def wrist(seed, view="AP", fractured=False):
    """The finder below tells a lateral by its smaller width."""
    size = (120 if view == "LA" else 140), 200
    coarse = np.random.default_rng(seed).integers(20, 200, (12, 8), np.uint8)
    grey = cv2.resize(coarse, size, interpolation=cv2.INTER_LINEAR)
    grey[0, :2] = 0, 255
    if fractured:
        grey[BAR[1] : BAR[3], BAR[0] : BAR[2]] = 255
    return grey


class CentreFinder:
    def find(self, pixels):
        height, width = pixels.shape
        view = View.LA if width < 130 else View.AP
        return [Wrist(width / 2, height / 2, 90, 80, view, True)] if pixels.any() else []


class BarMethod:
    views = tuple(View)

    def objection(self, sighting):
        return ""

    def assess(self, sightings, side):
        marks, found = [], False
        for sighting in sightings:
            pixels = sighting.excerpt.pixels
            x, y, w, h = cv2.boundingRect((pixels[1:] == 65535).astype(np.uint8))
            # Without a bar, a box that passes the box threshold all the same.
            box = [x + w / 2, y + 1 + h / 2, w, h, 0, 0.9] if w else [60, 90, 9, 9, 0, 0.6]
            marks.append(Marks(fractures=np.array([box], float)))
            found |= bool(w)
        shade = np.mean([sighting.excerpt.pixels.mean() for sighting in sightings]) / 65535
        return Finding(0.7 * found + 0.2 * shade, marks)


def marker_model():
    pipeline = Pipeline(WristLocalizer(), BarMethod())
    return Model(CentreFinder(), [pipeline], Thresholds(0.5, 0.5), Card(True, notes=(NOTE,)))
