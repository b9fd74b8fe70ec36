"""COCO JSON. It lists every upload, so an image with no mark was perhaps never seen."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from datamodules.importers.formats import masks
from datamodules.importers.formats.files import read_json, stated_size
from datamodules.importers.shapes import Annotation, Remark, Shape, points, rectangle, remarks

# Anything else on an image or a mark may be a finding.
_IMAGE_FIELDS = {
    *("id", "file_name", "width", "height", "license", "date_captured", "coco_url", "flickr_url"),
    *("url", "path", "extra", "dataset_id", "category_ids", "annotated", "annotating", "deleted"),
    *("num_annotations", "milliseconds", "events", "regenerate_thumbnail"),
}
_MARK_FIELDS = {
    *("id", "image_id", "category_id", "bbox", "segmentation", "area", "iscrowd", "ignore"),
    *("score", "keypoints", "num_keypoints", "bbox_mode"),
    *("color", "isbbox", "width", "height", "creator", "events", "milliseconds"),
}


def read_coco(file: Path, root: Path) -> Iterator[Annotation]:
    document = read_json(file)
    labels = {category["id"]: category["name"] for category in document["categories"]}
    shapes: dict[object, list[Shape]] = defaultdict(list)
    tags: dict[object, list[Remark]] = defaultdict(list)
    for mark in document["annotations"]:
        label, more = labels[mark["category_id"]], _further_fields(mark, _MARK_FIELDS)
        if mark.get("bbox") or mark.get("segmentation"):
            shapes[mark["image_id"]].append(Shape(label, _outline(mark), more, mark.get("score")))
        else:
            tags[mark["image_id"]] += [Remark(label), *more]
    if strays := {*shapes, *tags} - {image["id"] for image in document["images"]}:
        raise ValueError(f"no image has the id {strays.pop()}")
    for image in document["images"]:
        said = [*tags[image["id"]], *_further_fields(image, _IMAGE_FIELDS)]
        said += [Remark(tag) for tag in (image.get("extra") or {}).get("user_tags") or []]
        size = stated_size(image.get("width"), image.get("height"))
        yield Annotation(image["file_name"], shapes[image["id"]], size, remarks=tuple(said))


def _outline(mark: dict) -> np.ndarray:
    turn = (mark.get("attributes") or {}).get("rotation") or 0
    segmentation = mark.get("segmentation")
    if segmentation and isinstance(segmentation, dict):
        return masks.coco_mask(segmentation)
    if not turn and segmentation and any(segmentation):
        is_flat = not isinstance(segmentation[0], list)
        return points(segmentation if is_flat else np.concatenate(segmentation, axis=None))
    if len(mark["bbox"]) != 4 or {"angle", "rotation"} & set(mark):
        raise ValueError("a bbox is not x, y, width, height; give turned boxes as polygons")
    corner, sides = points(mark["bbox"])
    return rectangle([corner, corner + sides], turn)


def _further_fields(item: dict, usual: set[str]) -> tuple[Remark, ...]:
    further = {name: value for name, value in item.items() if name not in usual}
    nested = [further.pop(name, None) or {} for name in ("attributes", "metadata")]
    return remarks(further | nested[0] | nested[1])
