"""YOLO's text files. Tools export an empty one for an image that nobody has seen."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from datamodules.importers.formats.files import image_name
from datamodules.importers.shapes import Annotation, Shape, points, rectangle

_NO_LABELS = {"classes", "labels", "readme", "train", "val", "valid", "validation", "test"}


def read_yolo(file: Path, root: Path) -> Iterator[Annotation]:
    if file.stem.lower().split(".")[0] in _NO_LABELS:
        return
    names = _class_names(file, root)
    lines = [line.split() for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    shapes = [Shape(names.get(int(index), index), _outline(numbers)) for index, *numbers in lines]
    yield Annotation(image_name(file, root), shapes, relative=True)


def _outline(numbers: list[str]) -> np.ndarray:
    if len(numbers) == 4:  # an upright box
        centre, sides = points(numbers)
        return rectangle([centre - sides / 2, centre + sides / 2])
    if len(numbers) < 6 or len(numbers) % 2:
        raise ValueError(f"a line has {len(numbers)} numbers after its class, and not 4 or 8")
    return points(numbers)


def _class_names(file: Path, root: Path) -> dict[int, str]:
    """From the nearest folder that has them, up to the one above `root`."""
    top = root.absolute().parent
    for folder in (f for f in file.absolute().parents if f.is_relative_to(top)):
        for path in (folder / name for name in ("classes.txt", "obj.names", "labels.txt")):
            if path.is_file():
                return dict(enumerate(path.read_text("utf-8-sig").strip().splitlines()))
        for path in (folder / name for name in ("data.yaml", "data.yml", "dataset.yaml")):
            if path.is_file():
                names = yaml.safe_load(path.read_bytes())["names"]
                numbered = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in numbered}
    return {}
