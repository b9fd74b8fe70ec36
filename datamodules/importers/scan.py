"""Finding the radiographs among a folder's files, and reading each once."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
from pydicom import Dataset

from datamodules.errors import InputError
from datamodules.images import dicom
from datamodules.images.contrast import equalize
from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import dicom_header, fingerprint, preview_radiograph
from datamodules.images.renaming import IMAGE_SUFFIXES
from datamodules.importers.clues import read_clues
from datamodules.importers.draft import Draft, ImageFile

MAX_THUMBNAIL_PIXELS = 300
_OTHER_MODALITIES = {"CT", "MR", "US", "NM", "PT", "MG", "SR", "PR", "KO", "DOC", "SEG"}
# Not "thumb" as a word in a name, which in this field may be the finger.
_THUMBNAIL = re.compile(r"thumbnail|(^|/)thumbs?/|[-_.]thumb\.\w+$|(^|/)icons?/", re.I)


Inspect = Callable[[Path, str, Dataset | None], ImageFile]


def scan_folder(
    folder: Path, is_ours: Callable[[Path], bool], draft: Draft, inspect: Inspect
) -> None:
    """Add its images to the draft, and note its other files. Our own outputs are passed over."""
    if not folder.is_dir():
        raise InputError(f"images={folder} is no folder. Name the one that holds the images.")
    files = sorted(file for file in walk(folder, draft.errors) if not is_ours(file))
    outcomes = map_in_threads(lambda f: _classify(f, folder, inspect), files, "Reading images")
    for file, found in zip(files, outcomes, strict=True):
        if isinstance(found, ImageFile):
            draft.files.append(found)
        else:
            draft.skipped[_legible(file.relative_to(folder).as_posix())] = found


def read_tags(file: Path, name: str, header: Dataset | None = None) -> ImageFile:
    """What the name and the tags say. The pixels stay unread."""
    image = ImageFile(file, name)
    try:
        header = dicom_header(file) if header is None else header
        with dicom.explained(file):
            read_clues(image, header)
    except InputError as error:
        image.error = str(error)
    return image


def inspect_image(file: Path, name: str, header: Dataset | None) -> ImageFile:
    image = read_tags(file, name, header)
    return image if image.error else add_preview(image, header)


def add_preview(image: ImageFile, header: Dataset | None = None) -> ImageFile:
    try:
        header = dicom_header(image.file) if header is None else header
        image.size, pixels = preview_radiograph(image.file, header)
    except InputError as error:
        image.error = str(error)
        return image
    image.fingerprint = fingerprint(pixels)
    grey = equalize(pixels, None, 1)
    if min(grey.shape) > 1 and max(grey.shape) > MAX_THUMBNAIL_PIXELS:
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    image.thumbnail = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    return image


def walk(folder: Path, errors: list[str]) -> Iterator[Path]:
    def report(error: OSError) -> None:
        errors.append(f"{error.filename} cannot be read ({error.strerror}). Check its permissions.")

    seen = set()
    for parent, children, names in os.walk(folder, onerror=report, followlinks=True):
        children.sort()
        if (real := os.path.realpath(parent)) in seen:  # a link back up
            children.clear()
            continue
        seen.add(real)
        yield from (Path(parent, name) for name in names)


def _classify(file: Path, folder: Path, inspect: Inspect) -> ImageFile | str:
    """The image, or the kind of file that this is instead."""
    name = file.relative_to(folder).as_posix()
    if name.startswith(".") or "/." in name:
        return "hidden files"
    if _THUMBNAIL.search(name):
        return "thumbnails"
    if file.exists() and not file.is_file():  # reading a pipe would never end
        return "other files"
    try:
        header = dicom_header(file)
        with dicom.explained(file):
            if header is not None and not _is_radiograph(header):
                return "other DICOM objects"
    except InputError as error:
        damaged = ImageFile(file, _legible(name), error=_legible(str(error)))
        read_clues(damaged, None)  # its name may still say which study it is missing from
        return damaged
    if header is None and file.suffix.lower() not in IMAGE_SUFFIXES:
        return "other files"
    if (legible := _legible(name)) != name:
        return ImageFile(file, legible, error=f"The name {legible} is not UTF-8. Rename the file.")
    return inspect(file, name, header)


def _legible(name: str) -> str:
    return name.encode(errors="replace").decode()


def _is_radiograph(header: Dataset) -> bool:
    """By its class, so that a radiograph that lost its pixels is an error, and not passed over."""
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    is_image = not kind or "Image Storage" in kind.name or "PixelData" in header
    return is_image and header.get("Modality") not in _OTHER_MODALITIES
