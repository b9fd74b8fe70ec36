"""What the images of one study must agree on, for the command and the Python call alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydicom import Dataset

from datamodules.errors import InputError
from datamodules.images import dicom
from datamodules.images.clues import read_clues
from datamodules.images.image import MAX_STUDY_IMAGES, Image, View
from datamodules.images.radiograph import Source, fingerprint, image_from, source_header
from datamodules.images.views import SIDES

# Devices tag every frontal or oblique view as AP, so only these given views contradict a tag.
_CONTRADICTING_TAGS = {
    View.AP: {View.LA, View.OBL},
    View.LA: {View.AP, View.OBL, View.SCAPHOID},
    View.SCAPHOID: {View.LA},
}


def read_study(sources: Sequence[tuple[Source, View | None]], side: str = "") -> list[Image]:
    """The images of one wrist at one visit, each with the study's side. Else an `InputError`."""
    check_count(len(sources))
    images, names = [], []
    for number, (source, view) in enumerate(sources, start=1):
        names.append(str(source) if isinstance(source, str | Path) else f"image {number}")
        header = source_header(source)
        images.append(image_from(source, header, view))
        check_view(names[-1], header, view)
    return checked_study(images, names, side)


def check_count(images: int) -> None:
    if not 1 <= images <= MAX_STUDY_IMAGES:
        raise InputError(
            f"A study has 1 to {MAX_STUDY_IMAGES} images, and this one has {images}. "
            "Give the images of one wrist at one visit."
        )


def check_view(name: str, header: Dataset | None, given: View | None) -> None:
    if header is None or given is None:
        return
    with dicom.explained(name):
        tagged = read_clues("image", header).view
    if tagged in _CONTRADICTING_TAGS.get(given, ()):
        raise InputError(f"{name} is given as {given}, but tagged as {tagged}. Correct the view.")


def checked_study(images: Sequence[Image], names: Sequence[str], side: str = "") -> list[Image]:
    """The images, each with the study's side. `names` are for the messages."""
    if side and side.lower() not in SIDES:
        raise InputError(f"side={side} is neither L nor R.")
    side = SIDES.get(side.lower(), "")
    for kind, values in {
        "patients": [image.patient.casefold() for image in images],
        "visits": [image.visit for image in images],
        "wrists": [image.side for image in images],
    }.items():
        examples = [name for value, name in dict(zip(values, names, strict=True)).items() if value]
        if len(examples) > 1:
            raise InputError(
                f"{examples[0]} and {examples[1]} are of different {kind}. "
                "Give each a study of its own."
            )
    seen: dict[str, str] = {}
    for image, name in zip(images, names, strict=True):
        if side and image.side not in ("", side):
            raise InputError(
                f"The side is given as {side}, but {name} is marked as {image.side}. Correct it."
            )
        if (copy := fingerprint(image.pixels)) in seen and image.pixels.any():
            raise InputError(f"{seen[copy]} and {name} are the same image. Give it once.")
        seen[copy] = name
    side = side or max((image.side for image in images), default="")
    return [replace(image, side=side) for image in images]
