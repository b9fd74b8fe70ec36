"""labelme's JSON, a file for each image. A person saved each, also one with no mark."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from datamodules.importers.formats import masks
from datamodules.importers.formats.files import image_name, read_json, stated_size
from datamodules.importers.shapes import Annotation, Remark, Shape, points, rectangle, remarks


def read_labelme(file: Path, root: Path) -> Iterator[Annotation]:
    document = read_json(file)
    shapes = [Shape(mark["label"], _outline(mark), _said(mark)) for mark in document["shapes"]]
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    yield Annotation(image_name(file, root), shapes, size, confirmed=True, remarks=_said(document))


def _outline(mark: dict) -> np.ndarray:
    drawn, kind = points(mark["points"]), mark.get("shape_type")
    if kind == "circle":
        radius = math.dist(*drawn)
        return rectangle([drawn[0] - radius, drawn[0] + radius])
    if kind == "mask":
        return masks.labelme_mask(mark["mask"], drawn[0])
    return rectangle(drawn) if kind == "rectangle" and len(drawn) == 2 else drawn


def _said(item: dict) -> tuple[Remark, ...]:
    ticked = {flag: True for flag, on in (item.get("flags") or {}).items() if on}
    return remarks(
        ticked | (item.get("attributes") or {}) | {"description": item.get("description")}
    )
