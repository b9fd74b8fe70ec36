"""How well a finder does on labelled images, as they are stored and after alterations."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.loaders.wrists import LabelledImage
from lightning_modules.finder import Finder
from lightning_modules.finder.poses import moved

Altered = tuple[np.ndarray, Affine]  # the pixels, and the mapping onto them
Pair = tuple[Wrist, Wrist]

_WRIST_MM = 80  # FracAtlas has no pixel spacing, so every wrist counts as an adult's


def finder_metrics(finder: Finder, images: list[LabelledImage]) -> str:
    """A Markdown table with a row for each alteration, then what holds for the stored images."""
    with_wrist = [image for image in images if image.wrists]
    labels = [label for image in with_wrist for label in image.wrists]
    found = {name: _matches(finder, with_wrist, alter) for name, alter in ALTERATIONS.items()}
    stored = found["As stored"]
    lines = [
        "| Input | Found | Within 10° and 4 mm | Right polarity | Change, 95th percentile |",
        "| --- | --- | --- | --- | --- |",
    ]
    for name, wrists in found.items():
        pairs = _pairs(labels, wrists)
        close = sum(mm <= 4 and degrees <= 10 for mm, degrees, _ in map(_difference, pairs))
        polarity = sum(wrist.inverted == (name == "Inverted") for _, wrist in pairs)
        changes = [_difference(pair) for pair in _pairs(stored, wrists)] or [(math.nan,) * 3]
        change = "{:.1f} mm, {:.1f}°, {:.1%}".format(*np.percentile(changes, 95, axis=0))
        lines.append(
            f"| {name} | {len(pairs)} of {len(labels)} | {close} | {polarity} | {change} |"
        )
    return "\n".join([*lines, "", _views(_pairs(labels, stored)), *_false_wrists(finder, images)])


def _matches(
    finder: Finder, images: list[LabelledImage], alter: Callable[[np.ndarray, Wrist], Altered]
) -> list[Wrist | None]:
    """For each label, the best wrist within a quarter of its size, in the unaltered pixels."""
    matches = []
    for image in images:
        for label in image.wrists:
            pixels, mapping = alter(image.as_uint16(), label)
            wrists = [moved(wrist, mapping.inverse) for wrist in finder.find(pixels)]
            near = (w for w in wrists if math.dist(w.centre, label.centre) < label.size / 4)
            matches.append(next(near, None))
    return matches


def _pairs(first: list[Wrist] | list[Wrist | None], second: list[Wrist | None]) -> list[Pair]:
    return [(a, b) for a, b in zip(first, second, strict=True) if a and b]


def _difference(pair: Pair) -> tuple[float, float, float]:
    """Of the centre in mm, of the direction in degrees, and of the size as a share."""
    a, b = pair
    degrees = abs((a.direction - b.direction + 180) % 360 - 180)
    return math.dist(a.centre, b.centre) / a.size * _WRIST_MM, degrees, abs(b.size / a.size - 1)


def _views(pairs: list[Pair]) -> str:
    known = [(label.view, wrist) for label, wrist in pairs if label.view_is_sure]
    right = sum(view == wrist.view for view, wrist in known)
    sure = [{view, wrist.view} for view, wrist in known if wrist.view_is_sure]
    return (
        f"Views: {right} of {len(known)} right. Of {len(sure)} sure ones, "
        f"{sum(len(views) > 1 for views in sure)} are wrong, "
        f"{sure.count({View.AP, View.LA})} of them AP for LA or the reverse."
    )


def _false_wrists(finder: Finder, images: list[LabelledImage]) -> list[str]:
    groups = {
        "Legs, hips and shoulders with a false wrist": lambda i: not i.wrists and not i.shows_arm,
        "Arms without a wrist, with a false one": lambda i: not i.wrists and i.shows_arm,
        "Images of wrists with one too many": lambda i: bool(i.wrists),
    }
    lines = []
    for title, belongs in groups.items():
        group = list(filter(belongs, images))
        false = sum(len(finder.find(image.as_uint16())) > len(image.wrists) for image in group)
        lines.append(f"{title}: {false} of {len(group)}.")
    return lines


def _whole(pixels: np.ndarray, mapping: Affine, margin: float = 0) -> Altered:
    """On a black canvas that holds all of it, with that share of its sides around it."""
    box = mapping.upright_boxes(np.array([0, 0, *pixels.shape[::-1]], float))
    extent = box[2:] - box[:2]
    mapping = Affine.similarity((margin * extent).round() - box[:2]) @ mapping
    width, height = (extent * (1 + 2 * margin)).round().astype(int)
    return mapping.resample(pixels, (width, height), cv2.BORDER_CONSTANT), mapping


def _collimated(pixels: np.ndarray, wrist: Wrist) -> Altered:
    left, top, right, bottom = wrist.region(1.4).clip(0).astype(int)
    return pixels[top:bottom, left:right], Affine.similarity((-left, -top))


def _noisy(pixels: np.ndarray, _: Wrist) -> Altered:
    noise = np.random.default_rng(0).normal(0, 0.005 * 65535, pixels.shape)
    return (pixels + noise).clip(0, 65535).astype(np.uint16), Affine()


ALTERATIONS: dict[str, Callable[[np.ndarray, Wrist], Altered]] = {
    "As stored": lambda pixels, _: (pixels, Affine()),
    "Turned 35°": lambda pixels, _: _whole(pixels, Affine.similarity(degrees=35)),
    "Turned 90°": lambda pixels, _: _whole(pixels, Affine.similarity(degrees=90)),
    "Turned 180°": lambda pixels, _: _whole(pixels, Affine.similarity(degrees=180)),
    "Mirrored": lambda pixels, _: _whole(pixels, Affine.scaling(-1, 1)),
    "Inverted": lambda pixels, _: (~pixels, Affine()),
    "Collimated": _collimated,
    "Wide border": lambda pixels, _: _whole(pixels, Affine(), margin=0.5),
    "Half the size": lambda pixels, _: _whole(pixels, Affine.similarity(zoom=0.5)),
    "Four times the size": lambda pixels, _: _whole(pixels, Affine.similarity(zoom=4)),
    "Noise of 0.5%": _noisy,
}
