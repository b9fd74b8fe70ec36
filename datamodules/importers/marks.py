"""Putting one annotation on its image: boxes, findings, and whether anybody looked."""

from collections.abc import Iterator

import numpy as np

from datamodules.cohort.checks import is_outside
from datamodules.geometry.boxes import upright_box, upright_to_rotated
from datamodules.importers.classes import Classes, Kind
from datamodules.importers.draft import ImageFile
from datamodules.importers.shapes import Annotation, Remark, Shape, smallest_box


def put_marks(annotation: Annotation, classes: Classes, image: ImageFile) -> Iterator[str]:
    """Yield what is wrong with them."""
    findings = findings_in(annotation, classes)
    image.shows_fracture = Kind.FRACTURE in findings
    if annotation.size not in (None, image.size):
        yield (
            f"is {_by(image.size)}, but was labelled as {_by(annotation.size or (0, 0))}. "
            "Use the image that was labelled, neither scaled nor turned."
        )
        return
    scale = np.array(image.size) if annotation.relative else 1
    bones, fractures = (
        [s._replace(points=s.points * scale) for s in _drawn(annotation, classes, kind)]
        for kind in (Kind.BONE, Kind.FRACTURE)
    )
    image.proposed = any(shape.score is not None for shape in annotation.shapes)
    image.fractures = [smallest_box(shape.points) for shape in fractures]
    if bones and image.proposed:
        image.bone = _proposed_bone(bones, image)
    elif len(bones) > 1:
        yield f"has {len(bones)} bones. Keep one; crop an image of both wrists."
    elif bones:
        image.bone = upright_box(bones[0].points)

    denied = any(classes.denies_fracture(remark) for shape in fractures for remark in shape.remarks)
    if image.shows_fracture and (denied or Kind.HEALTHY in findings):
        yield "is marked both as fractured and as healthy. Remove one of the two."
    evidence = bones or image.shows_fracture or Kind.HEALTHY in findings
    looked_at = evidence or annotation.confirmed or classes.unmarked_is_healthy
    understood = Kind.UNKNOWN not in findings
    image.labelled = bool(looked_at) and annotation.complete and understood and not image.proposed
    yield from box_errors(image)


def findings_in(annotation: Annotation, classes: Classes) -> set[Kind]:
    kinds = {classes.kind_of(shape.label) for shape in annotation.shapes}
    return kinds | {classes.finding_in(remark) for remark in remarks_in(annotation, classes)}


def remarks_in(annotation: Annotation, classes: Classes) -> Iterator[Remark]:
    """On a mark of an ignored class, only a fracture counts."""
    yield from annotation.remarks
    for shape in annotation.shapes:
        ignored = classes.kind_of(shape.label) is Kind.IGNORED
        yield from (
            r for r in shape.remarks if not ignored or classes.finding_in(r) is Kind.FRACTURE
        )


def box_errors(image: ImageFile) -> Iterator[str]:
    boxes = [("fracture", box[[0, 1, 3, 3]]) for box in image.fractures]
    if image.bone is not None:
        boxes.append(("bone", upright_to_rotated(image.bone[None])[0, :4]))
    for kind, (cx, cy, w, h) in boxes:
        if min(w, h) <= 0:
            yield f"has a {kind} with no area, such as a line or a point. Draw a box around it."
        elif is_outside(cx, cy, w, h, *image.size):
            yield f"({_by(image.size)}) has a {kind} outside it. Label it at that size."


def _drawn(annotation: Annotation, classes: Classes, kind: Kind) -> list[Shape]:
    return [shape for shape in annotation.shapes if classes.kind_of(shape.label) is kind]


def _proposed_bone(bones: list[Shape], image: ImageFile) -> np.ndarray | None:
    """A model's boxes may overhang, or show several wrists. The fractured one comes first."""
    image.fractures = [
        box for box in image.fractures if all((box[:2] >= 0) & (box[:2] <= image.size))
    ]
    image.shows_fracture = bool(image.fractures)

    def rank(shape: Shape) -> tuple[bool, float]:
        low, high = upright_box(shape.points).reshape(2, 2)
        holds = any(all((low <= box[:2]) & (box[:2] <= high)) for box in image.fractures)
        return holds, shape.score or 0

    low, high = upright_box(max(bones, key=rank).points).reshape(2, 2).clip(0, image.size)
    return np.concatenate([low, high]) if all(low < high) else None


def _by(size: tuple[float, float]) -> str:
    return f"{size[0]:g}×{size[1]:g}"
