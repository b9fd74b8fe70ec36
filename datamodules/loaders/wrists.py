"""FracAtlas images with their model-labelled wrists, and which of them the finder learns from."""

import csv
import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import cv2
import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.images.radiograph import decode_radiograph

LABELS = Path(__file__).with_name("fracatlas_wrists.csv")
_BLOCK = 100  # neighbouring numbers often show one patient
_LONG_SIDE = 454  # of most FracAtlas images; larger ones are shrunk to it

log = logging.getLogger(__name__)


class Split(StrEnum):
    TRAINING = "training"
    VALIDATION = "validation"  # chooses thresholds
    HELD_OUT = "held_out"  # chooses nothing


def finder_split(number: int) -> Split:
    """What the finder does with the FracAtlas image of that number, as in IMG0001234.jpg."""
    block = number // _BLOCK
    if block % 5 == 2:
        return Split.HELD_OUT
    return Split.VALIDATION if block % 10 == 5 else Split.TRAINING


@dataclass(frozen=True, eq=False)
class LabelledImage:
    name: str
    pixels: np.ndarray  # uint8
    wrists: list[Wrist]  # `view_is_sure` is false where the view has no label
    shows_arm: bool = True  # otherwise a leg, a hip or a shoulder

    def as_uint16(self) -> np.ndarray:
        return self.pixels * np.uint16(257)


def read_fracatlas(folder: Path, split: Split) -> list[LabelledImage]:
    """The split's images in the download, less those that nobody searched for a wrist."""
    table = folder / "dataset.csv"
    if not table.is_file():
        raise InputError(f"{table} is missing. Give images=, the unpacked FracAtlas download.")
    paths = {path.name: path for path in sorted(folder.glob("images/*/*.jpg"))}
    labels = read_wrists()
    images = []
    for row in _rows(table):
        name, shows_arm = row["image_id"], row["hand"] == "1"
        if finder_split(int(Path(name).stem.removeprefix("IMG"))) != split or name not in paths:
            continue
        if shows_arm and name not in labels:
            continue
        try:
            pixels = decode_radiograph(paths[name])
        except InputError as error:  # the download has some files that are cut short
            log.warning("Left out: %s", error)
            continue
        images.append(_shrunk(LabelledImage(name, pixels, labels.get(name, []), shows_arm)))
    return images


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_wrists() -> dict[str, list[Wrist]]:
    """A row with a name alone says that the image shows no wrist."""
    labels: dict[str, list[Wrist]] = defaultdict(list)
    for row in _rows(LABELS):
        wrists = labels[row["image"]]
        if row["x"]:
            x, y, direction, size = (float(row[key]) for key in ("x", "y", "direction", "size"))
            view = View(row["view"] or View.AP)
            wrists.append(Wrist(x, y, direction, size, view, view_is_sure=bool(row["view"])))
    return dict(labels)


def _shrunk(image: LabelledImage) -> LabelledImage:
    zoom = min(_LONG_SIDE / max(image.pixels.shape), 1)
    pixels = cv2.resize(image.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    wrists = [replace(w, x=w.x * zoom, y=w.y * zoom, size=w.size * zoom) for w in image.wrists]
    return replace(image, pixels=(pixels // 256).astype(np.uint8), wrists=wrists)
