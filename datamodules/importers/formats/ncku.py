"""The layout of the paper's hospital: a file for each image and stage."""

from collections.abc import Iterator
from pathlib import Path

from datamodules.geometry.boxes import upright_box
from datamodules.importers.formats.files import read_json
from datamodules.importers.shapes import Annotation, Remark, Shape, points, rectangle


def read_ncku(file: Path, root: Path) -> Iterator[Annotation]:
    """Fracture corners count from the bone's corner."""
    bone_file, fracture_file = (
        root / stage / "annotations" / file.name
        for stage in ("scaphoid_detection", "fracture_detection")
    )
    if file != bone_file and bone_file.exists():
        return  # read with the bone's
    if file not in (bone_file, fracture_file):
        raise ValueError("labels= must name the folder that holds scaphoid_detection")
    bones = [rectangle(mark["bbox"]) for mark in _marks(bone_file) if mark["bbox"]]
    marks = _marks(fracture_file)
    fractures = [points(mark["bbox"]) for mark in marks if mark["bbox"]]
    if fractures and not bones:
        raise ValueError("a fracture is given in the crop of a bone that has no box")
    shapes = [Shape("scaphoid", bone) for bone in bones]
    shapes += [Shape("fracture", box + upright_box(bones[0])[:2]) for box in fractures]
    unboxed = tuple(Remark(mark["name"]) for mark in marks if not mark["bbox"] and mark.get("name"))
    seen = fracture_file.exists()
    yield Annotation(file.stem, shapes, complete=seen, confirmed=seen, remarks=unboxed)


def _marks(path: Path) -> list[dict]:
    return read_json(path) if path.exists() else []
