"""Finding the image that a sheet or a label file means, as named on another computer."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

from datamodules.images.renaming import (
    labelling_mark,
    labelling_mark_in,
    original_names,
    without_suffix,
)
from datamodules.importers.draft import ImageFile


class ImageLookup:
    """By the name as it is, else as it was before a tool renamed the image or its label."""

    def __init__(self, images: Collection[ImageFile], names: Collection[str] = ()) -> None:
        """`names` are all that will be asked for: together they show whether a tool made them."""
        self._originals = original_names(names)
        self._exact = _NameIndex(images, lambda image: image.name)
        self._renamed = _NameIndex(images, lambda image: _loose(image.original_name))
        self._by_mark = defaultdict(list)
        for image in images:
            self._by_mark[labelling_mark(image.fingerprint)].append(image)

    def find(self, name: str) -> list[ImageFile]:
        """No image, the one that is meant, or several that fit equally well."""
        if found := self._exact.find(name):
            return found
        if mark := labelling_mark_in(name):
            marked = (i for i in self._exact.images if mark in i.name)
            return self._by_mark.get(mark) or list(marked)
        return self._renamed.find(_loose(self._originals.get(name, name)))


class _NameIndex:
    """Letter case, slashes and the file type do not count, so labels on a PNG fit its DICOM."""

    def __init__(self, images: Collection[ImageFile], name_of: Callable[[ImageFile], str]) -> None:
        self.images = images
        self._by_ending: dict[tuple[str, ...], list[ImageFile]] = defaultdict(list)
        self._by_whole: dict[tuple[str, ...], list[ImageFile]] = defaultdict(list)
        self._folders: set[str] = set()
        for image in images:
            parts = _parts(name_of(image))
            self._folders.update(parts[-2:-1])
            self._by_whole[parts].append(image)
            for ending in _endings(parts):
                self._by_ending[ending].append(image)

    def find(self, name: str) -> list[ImageFile]:
        parts = _parts(name)
        guesses = [
            self._by_whole.get(parts),
            self._by_ending.get(parts),  # the name lacks folders
            *map(self._by_whole.get, _endings(parts)),  # the name has more folders
            self._in_other_folders(parts),
        ]
        found: list[ImageFile] = next(filter(None, guesses), [])
        exact = PurePosixPath(name.replace("\\", "/")).name
        return [image for image in found if image.file.name == exact] or found

    def _in_other_folders(self, parts: tuple[str, ...]) -> list[ImageFile]:
        """Folders do not count, unless they name another of our folders or another number."""
        found = self._by_ending.get(parts[-1:], [])
        if len(found) != 1 or len(parts) < 2:
            return found
        theirs, ours = parts[-2], "".join(_parts(found[0].name)[-2:-1])
        numbered = all(any(map(str.isdigit, folder)) for folder in (theirs, ours))
        return [] if theirs != ours and (numbered or theirs in self._folders) else found


def ambiguity(name: str, found: list[ImageFile]) -> str:
    return (
        f"{name} fits {len(found)} images, such as {found[0].name} and {found[1].name}. "
        "Name it with its folders."
    )


def _loose(name: str) -> str:
    """Tools replace or drop points, spaces and brackets."""
    return re.sub(r"(?<=[^./\\])[-_. ()]+", "_", without_suffix(name)).rstrip("_")


def _parts(name: str) -> tuple[str, ...]:
    # Label Studio turns the spaces of an uploaded name into underscores.
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").replace(" ", "_")
    return tuple(part for part in without_suffix(plain).split("/") if part not in ("", ".", ".."))


def _endings(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[start:] for start in range(len(parts))]
