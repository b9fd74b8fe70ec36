"""What all label formats share: finding the files, their images, and what is not understood."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

from yaml import YAMLError

from datamodules.images.file_names import read_name
from datamodules.images.renaming import labelling_mark_in, original_names
from datamodules.importers.classes import Classes, Kind
from datamodules.importers.draft import SKIP, Draft, ImageFile
from datamodules.importers.formats import FORMATS
from datamodules.importers.lookup import ImageLookup, ambiguity
from datamodules.importers.marks import findings_in, put_marks, remarks_in
from datamodules.importers.shapes import Annotation

MAX_LABEL_MEGABYTES = 200
_MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, ParseError, YAMLError)


def read_annotations(path: Path, name: str, errors: list[str]) -> list[tuple[Path, Annotation]]:
    """Read a file in the format `name`, or all in a folder. Each annotation comes with its file."""
    read, suffix = FORMATS[name]
    root, files = path.parent, [path]
    if path.is_dir():
        root, files = path, sorted(path.rglob("[!.]*"))
        files = [file for file in files if "__MACOSX" not in file.parts]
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
    names = [annotation.image for _, annotation in annotations]
    lookup, originals = ImageLookup(draft.files, names), original_names(names)
    sources: dict[ImageFile, Path] = {}
    if not classes.unmarked_is_healthy:
        annotations = [(f, a) for f, a in annotations if a.shapes or a.remarks or a.confirmed]
    for file, annotation in annotations:
        found = lookup.find(annotation.image)
        if not found:
            draft.unused_labels.append(
                (f"{file.name} ({annotation.image})", "labels with no image")
            )
            if findings_in(annotation, classes) & {Kind.FRACTURE, Kind.UNKNOWN}:
                draft.stray_findings.append(read_name(originals[annotation.image]).visit)
        elif len(found) > 1 and not labelling_mark_in(annotation.image):
            draft.errors.append(f"{file}: {ambiguity(annotation.image, found)}")
        elif found[0] in sources:
            draft.errors.append(
                f"{file}: {found[0].name} is labelled in {sources[found[0]].name} already. "
                "Keep one set of labels for it."
            )
        else:
            for image in found:
                sources[image] = file
                errors = [
                    f"{file}: {image.name} {e}" for e in put_marks(annotation, classes, image)
                ]
                if not (image.left_out or image.error or image.view == SKIP):
                    draft.errors += errors
    if annotations and not sources:
        file, annotation = annotations[0]
        draft.errors.append(
            f"{file}: no label, such as for {annotation.image}, belongs to any of the images. "
            "Check images= and labels=."
        )
    draft.errors += _unknown_classes(annotations, classes)
    _list_unknown_remarks(annotations, classes, draft)


def _unknown_classes(annotations: list[tuple[Path, Annotation]], classes: Classes) -> list[str]:
    """Ignoring one could turn a fractured study healthy."""
    file_of = {shape.label: file for file, found in reversed(annotations) for shape in found.shapes}
    return [
        f"{file}: the class {label!r} is unknown. "
        "Name it in bone_classes=, fracture_classes=, healthy_classes= or ignore_classes=."
        for label, file in file_of.items()
        if classes.kind_of(label) is Kind.UNKNOWN
    ]


def _list_unknown_remarks(
    annotations: list[tuple[Path, Annotation]], classes: Classes, draft: Draft
) -> None:
    names = set()
    for file, annotation in annotations:
        for remark in dict.fromkeys(remarks_in(annotation, classes)):
            if classes.finding_in(remark) is Kind.UNKNOWN:
                names.add(remark.name)
                reason = (
                    f"a tag or attribute that is not understood: {remark.name} = {remark.value}"
                )
                draft.unused_labels.append((f"{file.name} ({annotation.image})", reason))
    if names:
        draft.notes.append(
            f"Tags and attributes that are not understood: {', '.join(sorted(names))}. The labels "
            "call no study with one healthy. Name them, or their values, in fracture_classes=, "
            "healthy_classes= or ignore_classes=."
        )
