"""Pascal VOC XML, with roLabelImg's turned boxes. Tools export a file for every upload."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from datamodules.importers.formats.files import image_name, read_xml, stated_size
from datamodules.importers.shapes import Annotation, Remark, Shape, points, rectangle, remarks

_FIELDS = {"name", "type", "pose", "truncated", "difficult", "occluded", "bndbox", "robndbox"}


def read_voc(file: Path, root: Path) -> Iterator[Annotation]:
    document = read_xml(file, "annotation")
    shapes = [
        Shape(mark.findtext("name", ""), _outline(mark), _said(mark))
        for mark in document.iter("object")
    ]
    size = stated_size(document.findtext("size/width"), document.findtext("size/height"))
    verified = document.get("verified") == "yes"
    yield Annotation(image_name(file, root), shapes, size, confirmed=verified)


def _outline(mark: Element) -> np.ndarray:
    if mark.find("robndbox") is not None:
        centre, sides = points([mark.findtext(f"robndbox/{k}") for k in ("cx", "cy", "w", "h")])
        turn = math.degrees(float(mark.findtext("robndbox/angle", "")))
        return rectangle([centre - sides / 2, centre + sides / 2], turn)
    if polygon := mark.findall("polygon/*"):
        return points([coordinate.text for coordinate in polygon])
    corners = [mark.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
    return rectangle(corners, _attributes(mark).get("rotation") or 0)


def _attributes(mark: Element) -> dict[str, Any]:
    """As CVAT writes them."""
    return {
        a.findtext("name", ""): a.findtext("value") for a in mark.findall("attributes/attribute")
    }


def _said(mark: Element) -> tuple[Remark, ...]:
    further = {item.tag: item.text for item in mark if item.tag not in _FIELDS}
    return remarks(further | _attributes(mark))
