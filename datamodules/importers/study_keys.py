"""Finding the images that a sheet's row for a study means."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from datamodules.cohort.spellings import identifier_key, text_key
from datamodules.importers.draft import ImageFile


class StudyLookup:
    """By study UID, accession number, or a name in the path. Without those, by patient."""

    def __init__(self, images: list[ImageFile]) -> None:
        self._index: dict[tuple[str, str], dict[ImageFile, str]] = defaultdict(dict)
        for image in images:
            for column, text in _keys(image):
                if text:
                    self._index[column, identifier_key(text)][image] = text

    def find(self, row: dict[str, Any]) -> list[ImageFile]:
        for column in ("study_uid", "accession"):
            if found := self._matches(column, row[column]):
                return found
        # Studies may be numbered within each patient: 00123/1, or 00123_1_AP.
        numbered = row["patient"] and row["study"] and f"{row['patient']}/{row['study']}"
        names = [numbered, row["study"], row["accession"], row["study_uid"]]
        if not any(names):
            return self._matches("patient", row["patient"]) or self._by_name(row["patient"])
        found = next(filter(None, map(self._by_name, names)), [])
        # An image whose tags have another number than the row's is of another study.
        return [
            image
            for image in found
            if not (
                (row["accession"] and image.accession) or (row["study_uid"] and image.study_uid)
            )
        ]

    def _by_name(self, name: str | None) -> list[ImageFile]:
        found = self._matches("visit", name) or self._matches("path", name)
        return [*found, *(image for image in self._matches("no visit", name) if image not in found)]

    def _matches(self, column: str, text: str | None) -> list[ImageFile]:
        """123 finds 00123, unless there is a 123 too."""
        if not text:
            return []
        text = _slashed(text) if column in ("visit", "path", "no visit") else text
        found = self._index.get((column, identifier_key(text)), {})
        return [image for image in found if text_key(found[image]) == text_key(text)] or list(found)


def _keys(image: ImageFile) -> Iterator[tuple[str, str]]:
    yield "study_uid", image.study_uid
    yield "accession", image.accession
    yield "patient", image.tagged_patient or image.sheet_patient
    yield from (("visit", _slashed(visit)) for visit in (image.visit, image.named_after))
    *folders, stem = PurePosixPath(image.original_name or image.name).parts
    if image.visit:
        names = [PurePosixPath(image.named_after).name, *folders[-1:], "/".join(folders)]
        yield from (("path", _slashed(name)) for name in names)
    else:  # 00123/1.png, 00123_1.png and 00123.png
        names = ["/".join(folders), *folders[-1:]]
        if not (folders and re.fullmatch(r"\d{1,2}", stem)):
            names += [stem, re.sub(r"[-_ ]+(?:\d{1,2}|[a-z])$", "", stem, flags=re.I)]
        yield from (("no visit", _slashed(name)) for name in names)


def _slashed(name: str) -> str:
    return re.sub(r"[-_ \\/]+", "/", name)
