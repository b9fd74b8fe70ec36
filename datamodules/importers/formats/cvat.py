"""CVAT's XML. It lists every upload, so an image with no mark was perhaps never seen."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from datamodules.importers.formats import masks
from datamodules.importers.formats.files import read_xml, stated_size
from datamodules.importers.shapes import Annotation, Remark, Shape, points, rectangle, remarks


def read_cvat(file: Path, root: Path) -> Iterator[Annotation]:
    document = read_xml(file, "annotations")
    if document.find("track") is not None:
        raise ValueError("it holds video tracks; export as 'CVAT for images'")
    for image in document.iter("image"):
        shapes = [
            Shape(mark.attrib["label"], _outline(mark.tag, mark.attrib), _attributes(mark))
            for mark in image
            if mark.tag != "tag"
        ]
        tags: list[Remark] = []
        for tag in image.findall("tag"):
            tags += [Remark(tag.attrib["label"]), *_attributes(tag)]
        size = stated_size(image.get("width"), image.get("height"))
        yield Annotation(image.attrib["name"], shapes, size, remarks=tuple(tags))


def _outline(kind: str, values: dict[str, str]) -> np.ndarray:
    turn = values.get("rotation", 0)
    if kind == "box":
        return rectangle([values[key] for key in ("xtl", "ytl", "xbr", "ybr")], turn)
    if kind == "ellipse":
        centre, radii = points([values[key] for key in ("cx", "cy", "rx", "ry")])
        return rectangle([centre - radii, centre + radii], turn)
    if kind == "mask":
        return masks.cvat_mask(values)
    # A skeleton or a cuboid has no area that we can read: it is an error unless it is ignored.
    return points(re.split("[,;]", values.get("points", "0,0")))


def _attributes(mark: Element) -> tuple[Remark, ...]:
    return remarks({item.attrib["name"]: item.text for item in mark.findall("attribute")})
