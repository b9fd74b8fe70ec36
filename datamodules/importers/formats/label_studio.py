"""Label Studio's full JSON export. Places are in percent of the image."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from datamodules.geometry.boxes import similarity, transform_points
from datamodules.importers.formats import masks
from datamodules.importers.formats.files import read_json, stated_size
from datamodules.importers.shapes import Annotation, Remark, Shape, points, rectangle, remarks

_REGIONS = ("rectangle", "polygon", "ellipse", "brush", "keypoint")
_PLACE = {"x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "closed"}


def read_label_studio(file: Path, root: Path) -> Iterator[Annotation]:
    for task in read_json(file):
        address = urlsplit(task["data"].get("image") or next(iter(task["data"].values())))
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        name = re.sub(r".*/upload/\d+/(?:[0-9a-f]{8}-)?", "", name)
        done = [entry for entry in task["annotations"] if not entry.get("was_cancelled")]
        for entry in [entry for entry in done if entry.get("ground_truth")] or done:
            yield _annotation(name, [mark for mark in entry["result"] if "value" in mark])


def _annotation(name: str, marks: list[dict]) -> Annotation:
    """A choice or a note on a region repeats the region's id and place, but is no region."""
    drawn = [mark for mark in marks if mark["type"].endswith("labels")]
    labelled = {mark.get("id") for mark in drawn}
    drawn += [m for m in marks if m["type"] in _REGIONS and m.get("id") not in labelled]
    said: dict[str | None, list[Remark]] = defaultdict(list)
    for mark in marks:
        said[mark.get("id")] += remarks({"note": (mark.get("meta") or {}).get("text")})
        if not mark["type"].endswith("labels") and mark["type"] not in _REGIONS:
            answers = [
                v for key, v in mark["value"].items() if key not in {*_PLACE, "rle", "format"}
            ]
            said[mark.get("id")] += remarks({mark.get("from_name", mark["type"]): answers})
    shapes = [
        Shape(label, _outline(mark), tuple(said[mark["id"]]) if mark.get("id") else ())
        for mark in drawn
        for label in mark["value"].get(mark["type"]) or ["(no class)"]
    ]
    regions = {mark.get("id") for mark in drawn} - {None}
    on_image = [remark for key, found in said.items() if key not in regions for remark in found]
    sizes = (stated_size(m.get("original_width"), m.get("original_height")) for m in marks)
    size = next(filter(None, sizes), None)
    return Annotation(name, shapes, size, confirmed=True, remarks=tuple(on_image))


def _outline(mark: dict) -> np.ndarray:
    value, size = mark["value"], (mark["original_width"], mark["original_height"])
    if mark.get("image_rotation"):
        raise ValueError("an image was turned while it was labelled; turn it back and save")
    percent, turn = np.array(size) / 100, value.get("rotation") or 0
    if "rle" in value:
        return masks.label_studio_mask(value["rle"], *size)
    if "points" in value:
        return points(value["points"]) * percent
    if "radiusX" in value:
        centre, radii = points([value[key] for key in ("x", "y", "radiusX", "radiusY")]) * percent
        return rectangle([centre - radii, centre + radii], turn)
    if "height" not in value:  # a key point
        return points([value["x"], value["y"]]) * percent
    corner, sides = points([value[key] for key in ("x", "y", "width", "height")]) * percent
    return transform_points(rectangle([(0, 0), sides]), similarity(corner, degrees=-turn))
