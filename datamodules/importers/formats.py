"""An importer for each labelling tool. It reads one file; `root` is the folder of label files."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import numpy as np
import yaml

from datamodules.geometry.boxes import similarity, transform_points, upright_box
from datamodules.importers.shapes import Annotation, Shape, points, rectangle


def cvat(file: Path, root: Path) -> Iterator[Annotation]:
    """CVAT and COCO list every uploaded image, so one with no shape was perhaps never seen."""

    def outline(kind: str, values: dict[str, str]) -> np.ndarray | None:
        turn = values.get("rotation", 0)
        if kind == "box":
            return rectangle([values[key] for key in ("xtl", "ytl", "xbr", "ybr")], turn)
        if kind == "ellipse":
            centre, radii = points([values[key] for key in ("cx", "cy", "rx", "ry")])
            return rectangle([centre - radii, centre + radii], turn)
        return points(re.split("[,;]", values["points"])) if "points" in values else None

    document = _xml(file, "annotations")
    if document.find("track") is not None:
        raise ValueError("it holds video tracks; export as 'CVAT for images'")
    for image in document.iter("image"):
        shapes = [Shape(mark.attrib["label"], outline(mark.tag, mark.attrib)) for mark in image]
        size = _size(image.get("width"), image.get("height"))
        yield Annotation(image.attrib["name"], shapes, size, complete=bool(shapes))


def coco(file: Path, root: Path) -> Iterator[Annotation]:
    def outline(mark: dict) -> np.ndarray:
        turn = (mark.get("attributes") or {}).get("rotation") or 0
        if not turn and (polygons := mark.get("segmentation")) and isinstance(polygons, list):
            return np.vstack([points(polygon) for polygon in polygons])
        if len(mark["bbox"]) != 4:
            raise ValueError("a bbox is not x, y, width, height; give turned boxes as polygons")
        corner, sides = points(mark["bbox"])
        return rectangle([corner, corner + sides], turn)

    document = _json(file)
    labels = {category["id"]: category["name"] for category in document["categories"]}
    shapes = defaultdict(list)
    for mark in document["annotations"]:
        shapes[mark["image_id"]].append(Shape(labels[mark["category_id"]], outline(mark)))
    for image in document["images"]:
        drawn, size = shapes.pop(image["id"], []), _size(image.get("width"), image.get("height"))
        yield Annotation(image["file_name"], drawn, size, complete=bool(drawn))
    if shapes:
        raise ValueError(f"no image has the id {next(iter(shapes))}")


def labelstudio(file: Path, root: Path) -> Iterator[Annotation]:
    def outline(mark: dict) -> np.ndarray | None:
        value = mark["value"]
        if "points" not in value and "height" not in value:
            return None
        if mark.get("image_rotation"):
            raise ValueError("an image was turned while it was labelled; turn it back and save")
        percent = np.array([mark["original_width"], mark["original_height"]]) / 100
        if "points" in value:
            return points(value["points"]) * percent
        corner, sides = points([value[key] for key in ("x", "y", "width", "height")]) * percent
        about_corner = similarity(corner, degrees=-(value.get("rotation") or 0))
        return transform_points(rectangle([(0, 0), sides]), about_corner)

    for task in _json(file):
        address = urlsplit(task["data"].get("image") or next(iter(task["data"].values())))
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        name = re.sub(r".*/upload/\d+/[0-9a-f]{8}-", "", name)
        done = [entry for entry in task["annotations"] if not entry.get("was_cancelled")]
        for entry in [entry for entry in done if entry.get("ground_truth")] or done:
            marks = [mark for mark in entry["result"] if "value" in mark]
            shapes = [
                Shape(label, outline(mark))
                for mark in marks
                if mark["type"].endswith(("labels", "choices"))
                for label in mark["value"][mark["type"]] or ["(no class)"]
            ]
            sizes = (_size(m.get("original_width"), m.get("original_height")) for m in marks)
            yield Annotation(name, shapes, next(filter(None, sizes), None))


def labelme(file: Path, root: Path) -> Iterator[Annotation]:
    def outline(mark: dict) -> np.ndarray:
        drawn, kind = points(mark["points"]), mark.get("shape_type")
        if kind == "circle":
            radius = math.dist(*drawn)
            return rectangle([drawn[0] - radius, drawn[0] + radius])
        return rectangle(drawn) if kind in ("rectangle", "mask") and len(drawn) == 2 else drawn

    document = _json(file)
    shapes = [Shape(mark["label"], outline(mark)) for mark in document["shapes"]]
    shapes += [Shape(flag, None) for flag, on in (document.get("flags") or {}).items() if on]
    size = _size(document.get("imageWidth"), document.get("imageHeight"))
    yield Annotation(_image_name(file, root), shapes, size)


def rolabelimg(file: Path, root: Path) -> Iterator[Annotation]:
    def outline(mark: ElementTree.Element) -> np.ndarray:
        if mark.find("robndbox") is None:
            return rectangle(
                [mark.findtext(f"bndbox/{k}") for k in ("xmin", "ymin", "xmax", "ymax")]
            )
        centre, sides = points([mark.findtext(f"robndbox/{k}") for k in ("cx", "cy", "w", "h")])
        turn = math.degrees(float(mark.findtext("robndbox/angle", "")))
        return rectangle([centre - sides / 2, centre + sides / 2], turn)

    document = _xml(file, "annotation")
    shapes = [Shape(mark.findtext("name", ""), outline(mark)) for mark in document.iter("object")]
    size = _size(document.findtext("size/width"), document.findtext("size/height"))
    yield Annotation(_image_name(file, root), shapes, size)


def yolo_obb(file: Path, root: Path) -> Iterator[Annotation]:
    def outline(numbers: list[str]) -> np.ndarray:
        if len(numbers) == 4:  # an upright box
            centre, sides = points(numbers)
            return rectangle([centre - sides / 2, centre + sides / 2])
        if len(numbers) < 8 or len(numbers) % 2:
            raise ValueError(f"a line has {len(numbers)} numbers after its class, and not 8")
        return points(numbers)

    if file.stem.lower().split(".")[0] in ("classes", "readme", "train", "val", "test"):
        return
    names = _yolo_classes(file, root)
    lines = [line.split() for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    shapes = [Shape(names.get(int(index), index), outline(numbers)) for index, *numbers in lines]
    yield Annotation(_image_name(file, root), shapes, relative=True)


def ncku(file: Path, root: Path) -> Iterator[Annotation]:
    """An image has a file for each stage. Fracture corners count from the bone's corner."""
    bone_file, fracture_file = (
        root / stage / "annotations" / file.name
        for stage in ("scaphoid_detection", "fracture_detection")
    )
    if file != bone_file and bone_file.exists():
        return  # read with the bone's
    if file not in (bone_file, fracture_file):
        raise ValueError("labels= must name the folder that holds scaphoid_detection")

    def boxes(path: Path) -> list[Any]:
        return [mark["bbox"] for mark in _json(path) if mark["bbox"]] if path.exists() else []

    bones, fractures = list(map(rectangle, boxes(bone_file))), boxes(fracture_file)
    if fractures and not bones:
        raise ValueError("a fracture is given in the crop of a bone that has no box")
    shapes = [Shape("scaphoid", bone) for bone in bones]
    shapes += [Shape("fracture", points(box) + upright_box(bones[0])[:2]) for box in fractures]
    yield Annotation(file.stem, shapes, complete=fracture_file.exists())


class Format(NamedTuple):
    read: Callable[[Path, Path], Iterator[Annotation]]
    suffix: str


FORMATS = {
    "cvat": Format(cvat, ".xml"),
    "coco": Format(coco, ".json"),
    "labelstudio": Format(labelstudio, ".json"),
    "labelme": Format(labelme, ".json"),
    "yolo-obb": Format(yolo_obb, ".txt"),
    "rolabelimg": Format(rolabelimg, ".xml"),
    "ncku": Format(ncku, ".json"),
}


def _yolo_classes(file: Path, root: Path) -> dict[int, str]:
    for folder in (file.parent, root, root.parent):
        if (path := folder / "classes.txt").is_file():
            return dict(enumerate(path.read_text("utf-8-sig").strip().splitlines()))
        if (path := folder / "data.yaml").is_file():
            names = yaml.safe_load(path.read_bytes())["names"]
            return names if isinstance(names, dict) else dict(enumerate(names))
    return {}


def _image_name(file: Path, root: Path) -> str:
    """A label file is named after its image. The name inside it goes stale on a rename."""
    return file.relative_to(root).with_suffix("").as_posix()


def _json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _xml(file: Path, top: str) -> ElementTree.Element:
    document = ElementTree.parse(file).getroot()
    if document.tag != top:
        raise ValueError(f"it starts with <{document.tag}>, and not <{top}>")
    return document


def _size(width: Any, height: Any) -> tuple[float, float] | None:
    size = float(width or 0), float(height or 0)
    return size if all(size) else None
