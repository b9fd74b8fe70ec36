"""Finding the picture that a sheet or a label file means, as named on another computer."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from datamodules.importers.draft import Picture

PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".dcm", ".dicom", ".ima"}


def without_suffix(name: str) -> str:
    """Other endings stay: a DICOM is often named by a UID, which is full of points."""
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in PICTURE_SUFFIXES else name


class PictureLookup:
    """Letter case, slashes and the file type do not count, so labels on a PNG fit its DICOM."""

    def __init__(self, pictures: Iterable[Picture]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Picture]] = defaultdict(list)
        self._by_whole: dict[tuple[str, ...], list[Picture]] = defaultdict(list)
        self._folders: set[str] = set()
        for picture in pictures:
            parts = _parts(picture.name)
            self._folders.update(parts[-2:-1])
            self._by_whole[parts].append(picture)
            for ending in _endings(parts):
                self._by_ending[ending].append(picture)

    def find(self, name: str) -> list[Picture]:
        """No picture, the one that is meant, or several that fit equally well."""
        parts = _parts(name)
        guesses = [
            self._by_whole.get(parts),
            self._by_ending.get(parts),  # the name lacks folders
            *map(self._by_whole.get, _endings(parts)),  # the name has more folders
            self._in_other_folders(parts),
        ]
        found: list[Picture] = next(filter(None, guesses), [])
        exact = PurePosixPath(name.replace("\\", "/")).name
        return [picture for picture in found if picture.file.name == exact] or found

    def _in_other_folders(self, parts: tuple[str, ...]) -> list[Picture]:
        """Folders do not count, unless they name another of our folders or another number."""
        found = self._by_ending.get(parts[-1:], [])
        if len(found) != 1 or len(parts) < 2:
            return found
        theirs, ours = parts[-2], "".join(_parts(found[0].name)[-2:-1])
        numbered = all(any(map(str.isdigit, folder)) for folder in (theirs, ours))
        return [] if theirs != ours and (numbered or theirs in self._folders) else found


def ambiguity(name: str, found: list[Picture]) -> str:
    return (
        f"{name} fits {len(found)} pictures, such as {found[0].name} and {found[1].name}. "
        "Name it with its folders."
    )


def _parts(name: str) -> tuple[str, ...]:
    # Label Studio turns the spaces of an uploaded name into underscores.
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").replace(" ", "_")
    return tuple(part for part in without_suffix(plain).split("/") if part not in ("", ".", ".."))


def _endings(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[start:] for start in range(len(parts))]
