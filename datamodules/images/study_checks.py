"""What the images of one study must agree on, for the command and the Python call alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydicom import Dataset

from datamodules.errors import InputError
from datamodules.images import dicom, tags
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
    if not 1 <= len(sources) <= MAX_STUDY_IMAGES:
        raise InputError(
            f"A study has 1 to {MAX_STUDY_IMAGES} images, and this one has {len(sources)}. "
            "Give the images of one wrist at one visit."
        )
    names = [
        str(source) if isinstance(source, str | Path) else f"image {number}"
        for number, (source, _) in enumerate(sources, start=1)
    ]
    headers = [source_header(source) for source, _ in sources]
    images = [
        image_from(source, header, view)
        for (source, view), header in zip(sources, headers, strict=True)
    ]
    images = checked_study(images, names, side)
    check_tags(headers, [view for _, view in sources], names)
    return images


def check_tags(
    headers: Sequence[Dataset | None], views: Sequence[View | None], names: Sequence[str]
) -> None:
    """For files that the user has put together and given views. `names` are for the messages."""
    for header, given, name in zip(headers, views, names, strict=True):
        with dicom.explained(name):
            tagged = read_clues("image", header).tagged_view
        if given and tagged in _CONTRADICTING_TAGS.get(given, ()):
            raise InputError(f"{name} is given as {given}, but tagged as {tagged}. Correct it.")

    def values(keyword: str) -> list[str]:
        return ["" if h is None else "".join(tags.words(h, keyword)) for h in headers]

    # Some archives file each view of one request as a DICOM study of its own.
    accessions, uids = values("AccessionNumber"), values("StudyInstanceUID")
    for clue in (values("StudyDate"), accessions, accessions if all(accessions) else uids):
        _require_one("visits", clue, names)


def checked_study(images: Sequence[Image], names: Sequence[str], side: str = "") -> list[Image]:
    """The images, each with the study's side. Else an `InputError`."""
    if side and side.lower() not in SIDES:
        raise InputError(f"side={side} is neither L nor R.")
    side = SIDES.get(side.lower(), "")
    _require_one("patients", [image.patient.casefold() for image in images], names)
    _require_one("wrists", [image.side for image in images], names)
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


def _require_one(kind: str, values: Sequence[str], names: Sequence[str]) -> None:
    examples = [name for value, name in dict(zip(values, names, strict=True)).items() if value]
    if len(examples) > 1:
        raise InputError(
            f"{examples[0]} and {examples[1]} are of different {kind}. "
            "Give each a study of its own."
        )
