"""Finding the image that a sheet or a label file means, as named on another computer."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from datamodules.images.renaming import without_suffix
from datamodules.importers.draft import ImageFile


class ImageLookup:
    """Letter case, slashes and the file type do not count, so labels on a PNG fit its DICOM."""

    def __init__(self, images: Iterable[ImageFile]) -> None:
        self._by_ending: dict[tuple[str, ...], list[ImageFile]] = defaultdict(list)
        self._by_whole: dict[tuple[str, ...], list[ImageFile]] = defaultdict(list)
        self._folders: set[str] = set()
        for image in images:
            parts = _parts(image.name)
            self._folders.update(parts[-2:-1])
            self._by_whole[parts].append(image)
            for ending in _endings(parts):
                self._by_ending[ending].append(image)

    def find(self, name: str) -> list[ImageFile]:
        """No image, the one that is meant, or several that fit equally well."""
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


def _parts(name: str) -> tuple[str, ...]:
    # Label Studio turns the spaces of an uploaded name into underscores.
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").replace(" ", "_")
    return tuple(part for part in without_suffix(plain).split("/") if part not in ("", ".", ".."))


def _endings(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[start:] for start in range(len(parts))]
