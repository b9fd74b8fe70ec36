"""What all label formats share: finding the files, naming the classes, checking the boxes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from yaml import YAMLError

from datamodules.cohort.checks import is_outside
from datamodules.geometry.boxes import upright_box, upright_to_rotated
from datamodules.importers.draft import Draft, Picture
from datamodules.importers.formats import FORMATS
from datamodules.importers.lookup import PictureLookup, ambiguity
from datamodules.importers.shapes import Annotation, smallest_box

MAX_LABEL_MEGABYTES = 200
_MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, ParseError, YAMLError)


@dataclass(frozen=True)
class Classes:
    """The tool's names for each kind of mark. Letter case does not count."""

    bone: list[str]
    fracture: list[str]
    ignore: list[str]

    def kind_of(self, label: str) -> str | None:
        for kind in ("ignore", "fracture", "bone"):
            if _plain(label) in map(_plain, getattr(self, kind)):
                return kind
        return None


def read_annotations(path: Path, name: str, faults: list[str]) -> list[tuple[Path, Annotation]]:
    """Read a file in the format `name`, or all in a folder. Each annotation comes with its file."""
    read, suffix = FORMATS[name]
    root, files = path.parent, [path]
    if path.is_dir():
        root, files = path, sorted(path.rglob("[!.]*"))
        files = [file for file in files if file.suffix.lower() == suffix and file.is_file()]
    if not files or not path.exists():
        faults.append(f"labels={path} holds no {suffix} file. Check the path and format=.")
        return []
    annotations = []
    for file in files:
        if file.stat().st_size > MAX_LABEL_MEGABYTES * 1e6:
            faults.append(f"{file} is over {MAX_LABEL_MEGABYTES} MB. Export it in parts.")
            continue
        try:
            annotations += [(file, annotation) for annotation in read(file, root)]
        except _MALFORMED as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            faults.append(
                f"{file} does not read as {name}: {cause}. Check format=, or export again."
            )
    return annotations


def attach_labels(
    annotations: list[tuple[Path, Annotation]], classes: Classes, draft: Draft
) -> None:
    lookup, sources = PictureLookup(draft.pictures), dict[Picture, Path]()
    for file, annotation in annotations:
        found = lookup.find(annotation.picture)
        if not annotation.shapes and not annotation.complete:
            continue
        if not found:
            draft.unused.append((f"{file.name} ({annotation.picture})", "labels with no picture"))
        elif len(found) > 1:
            draft.faults.append(f"{file}: {ambiguity(annotation.picture, found)}")
        elif (picture := found[0]) in sources:
            draft.faults.append(
                f"{file}: {picture.name} is labelled in {sources[picture].name} already. "
                "Keep one set of labels for it."
            )
        else:
            sources[picture] = file
            if not picture.left_out and not picture.fault:
                faults = _draw(annotation, classes, picture)
                draft.faults += [f"{file}: {picture.name} {fault}" for fault in faults]
    if annotations and not sources:
        file, annotation = annotations[0]
        draft.faults.append(
            f"{file}: no label, such as for {annotation.picture}, belongs to any of the pictures. "
            "Check images= and labels=."
        )
    draft.faults += _unknown_classes(annotations, classes)


def box_faults(picture: Picture) -> Iterator[str]:
    boxes = [("fracture", box[[0, 1, 3, 3]]) for box in picture.fractures]
    if picture.bone is not None:
        boxes.append(("bone", upright_to_rotated(picture.bone[None])[0, :4]))
    for kind, (cx, cy, w, h) in boxes:
        if min(w, h) <= 0:
            yield f"has a {kind} with no area, such as a line or a point. Draw a box round it."
        elif is_outside(cx, cy, w, h, *picture.size):
            yield f"({_by(picture.size)}) has a {kind} outside it. Label it at that size."


def _draw(annotation: Annotation, classes: Classes, picture: Picture) -> Iterator[str]:
    """Put the shapes on the picture, and yield what is wrong with them."""
    if annotation.size not in (None, picture.size):
        yield (
            f"is {_by(picture.size)}, but was labelled as {_by(annotation.size or (0, 0))}. "
            "Use the picture that was labelled, neither scaled nor turned."
        )
        return
    scale = np.array(picture.size) if annotation.relative else 1
    outlines = defaultdict(list)
    for label, points in annotation.shapes:
        kind = classes.kind_of(label)
        if points is not None:
            outlines[kind].append(points * scale)
        elif kind in ("bone", "fracture"):
            yield f"has {label} as a mask or a tag. Draw it as a box or a polygon."
    if len(outlines["bone"]) > 1:
        yield f"has {len(outlines['bone'])} bones. Keep one; crop a picture of both wrists."
    elif outlines["bone"]:
        picture.bone = upright_box(outlines["bone"][0])
    picture.fractures = [smallest_box(outline) for outline in outlines["fracture"]]
    picture.labelled = annotation.complete
    yield from box_faults(picture)


def _unknown_classes(annotations: list[tuple[Path, Annotation]], classes: Classes) -> list[str]:
    """Ignoring one could turn a fractured study healthy."""
    file_of = {shape.label: file for file, found in reversed(annotations) for shape in found.shapes}
    return [
        f"{file}: the class {label!r} is unknown. "
        "Name it in bone_classes=, fracture_classes= or ignore_classes=."
        for label, file in file_of.items()
        if classes.kind_of(label) is None
    ]


def _plain(label: str) -> str:
    return str(label).strip().casefold()


def _by(size: tuple[float, float]) -> str:
    return f"{size[0]:g}×{size[1]:g}"
