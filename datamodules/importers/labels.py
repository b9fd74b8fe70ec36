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
from datamodules.importers.draft import Draft, ImageFile
from datamodules.importers.formats import FORMATS
from datamodules.importers.lookup import ImageLookup, ambiguity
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


def read_annotations(path: Path, name: str, errors: list[str]) -> list[tuple[Path, Annotation]]:
    """Read a file in the format `name`, or all in a folder. Each annotation comes with its file."""
    read, suffix = FORMATS[name]
    root, files = path.parent, [path]
    if path.is_dir():
        root, files = path, sorted(path.rglob("[!.]*"))
        files = [file for file in files if file.suffix.lower() == suffix and file.is_file()]
    if not files or not path.exists():
        errors.append(f"labels={path} holds no {suffix} file. Check the path and format=.")
        return []
    annotations = []
    for file in files:
        if file.stat().st_size > MAX_LABEL_MEGABYTES * 1e6:
            errors.append(f"{file} is over {MAX_LABEL_MEGABYTES} MB. Export it in parts.")
            continue
        try:
            annotations += [(file, annotation) for annotation in read(file, root)]
        except _MALFORMED as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            errors.append(
                f"{file} does not read as {name}: {cause}. Check format=, or export again."
            )
    return annotations


def attach_labels(
    annotations: list[tuple[Path, Annotation]], classes: Classes, draft: Draft
) -> None:
    lookup, sources = ImageLookup(draft.files), dict[ImageFile, Path]()
    for file, annotation in annotations:
        found = lookup.find(annotation.image)
        if not annotation.shapes and not annotation.complete:
            continue
        if not found:
            draft.unused_labels.append(
                (f"{file.name} ({annotation.image})", "labels with no image")
            )
        elif len(found) > 1:
            draft.errors.append(f"{file}: {ambiguity(annotation.image, found)}")
        elif (image := found[0]) in sources:
            draft.errors.append(
                f"{file}: {image.name} is labelled in {sources[image].name} already. "
                "Keep one set of labels for it."
            )
        else:
            sources[image] = file
            if not image.left_out and not image.error:
                errors = _draw(annotation, classes, image)
                draft.errors += [f"{file}: {image.name} {error}" for error in errors]
    if annotations and not sources:
        file, annotation = annotations[0]
        draft.errors.append(
            f"{file}: no label, such as for {annotation.image}, belongs to any of the images. "
            "Check images= and labels=."
        )
    draft.errors += _unknown_classes(annotations, classes)


def box_errors(image: ImageFile) -> Iterator[str]:
    boxes = [("fracture", box[[0, 1, 3, 3]]) for box in image.fractures]
    if image.bone is not None:
        boxes.append(("bone", upright_to_rotated(image.bone[None])[0, :4]))
    for kind, (cx, cy, w, h) in boxes:
        if min(w, h) <= 0:
            yield f"has a {kind} with no area, such as a line or a point. Draw a box around it."
        elif is_outside(cx, cy, w, h, *image.size):
            yield f"({_by(image.size)}) has a {kind} outside it. Label it at that size."


def _draw(annotation: Annotation, classes: Classes, image: ImageFile) -> Iterator[str]:
    """Put the shapes on the image, and yield what is wrong with them."""
    if annotation.size not in (None, image.size):
        yield (
            f"is {_by(image.size)}, but was labelled as {_by(annotation.size or (0, 0))}. "
            "Use the image that was labelled, neither scaled nor turned."
        )
        return
    scale = np.array(image.size) if annotation.relative else 1
    outlines = defaultdict(list)
    for label, points in annotation.shapes:
        kind = classes.kind_of(label)
        if points is not None:
            outlines[kind].append(points * scale)
        elif kind in ("bone", "fracture"):
            yield f"has {label} as a mask or a tag. Draw it as a box or a polygon."
    if len(outlines["bone"]) > 1:
        yield f"has {len(outlines['bone'])} bones. Keep one; crop an image of both wrists."
    elif outlines["bone"]:
        image.bone = upright_box(outlines["bone"][0])
    image.fractures = [smallest_box(outline) for outline in outlines["fracture"]]
    image.labelled = annotation.complete
    yield from box_errors(image)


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
