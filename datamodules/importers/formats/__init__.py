"""A reader for each labelling tool. It reads one file; `root` is the folder of label files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from datamodules.importers.formats import coco, cvat, label_studio, labelme, ncku, voc, yolo
from datamodules.importers.shapes import Annotation


class Format(NamedTuple):
    read: Callable[[Path, Path], Iterator[Annotation]]
    suffix: str


FORMATS = {
    "cvat": Format(cvat.read_cvat, ".xml"),
    "coco": Format(coco.read_coco, ".json"),
    "labelstudio": Format(label_studio.read_label_studio, ".json"),
    "labelme": Format(labelme.read_labelme, ".json"),
    "yolo-obb": Format(yolo.read_yolo, ".txt"),
    "rolabelimg": Format(voc.read_voc, ".xml"),
    "ncku": Format(ncku.read_ncku, ".json"),
}
