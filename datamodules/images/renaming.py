"""The names that images had before a labelling tool renamed them."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import PurePosixPath

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".dcm", ".dicom", ".ima"}
_TYPES = "|".join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES))
# A second pass through Roboflow turns the points of the first into underscores or hyphens.
_ROBOFLOW = re.compile(rf"(?:(?:[-_.](?:{_TYPES}))*[-_.]rf[-_.][0-9a-z]{{20,32}})+$", re.I)
_LABEL_STUDIO = re.compile(r"^[0-9a-f]{8}(?:-|__)")
_HASH = re.compile(
    r"(?<![^-_./])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,})(?![^-_.])"
)
_SPLIT_FOLDER = re.compile(r"(?<![^/])(?:train|valid|val|test)/(?:images/)?", re.I)
_MARK_DIGITS = 12
_LABELLING_MARK = re.compile(rf"[-_]id([0-9a-f]{{{_MARK_DIGITS}}})(?![0-9a-f])")


def labelling_mark(fingerprint: str) -> str:
    """What `prepare` puts in the name of an image for labelling."""
    return f"id{fingerprint[:_MARK_DIGITS]}"


def labelling_mark_in(name: str) -> str:
    match = _LABELLING_MARK.search(name)
    return labelling_mark(match[1]) if match else ""


def without_suffix(name: str) -> str:
    """Also of "a.dcm.png". Other endings stay: a DICOM is often named by a UID."""
    return re.sub(rf"(?<=[^/])(?:\.(?:{_TYPES}))+$", "", name, flags=re.I)


def without_added_ending(name: str) -> str:
    """Less its file type, Roboflow's ending, and our mark for labelling."""
    return _LABELLING_MARK.sub("", _ROBOFLOW.sub("", without_suffix(name)))


def original_names(names: Collection[str]) -> dict[str, str]:
    """Without file types. A step that would give two images one name is not taken for them.

    Only Roboflow's augmented copies, and repeats written for labelling, come to share a name.
    """
    originals = {name: without_added_ending(name) for name in names}
    for mark in (_HASH, _LABEL_STUDIO):
        stems = set(originals.values())
        if _is_random(mark, stems):
            originals = _where_unique(originals, {stem: _without(mark, stem) for stem in stems})
    unsplit = {stem: _SPLIT_FOLDER.sub("", stem) for stem in originals.values()}
    from_roboflow = any(_ROBOFLOW.search(without_suffix(name)) for name in names)
    if from_roboflow or len(set(unsplit.values())) == len(unsplit):
        return {name: unsplit[stem] for name, stem in originals.items()}
    return originals


def _is_random(mark: re.Pattern[str], stems: set[str]) -> bool:
    """A tool's marks all differ. A date has no letters, and a patient's number repeats."""
    matches = (mark.search(PurePosixPath(stem).name) for stem in stems)
    found = [match[0] for match in matches if match]
    lettered = sum(bool(re.search("[a-f]", text)) for text in found)
    return len(set(found)) == len(found) and 2 * lettered >= len(found) > 0


def _without(mark: re.Pattern[str], name: str) -> str:
    folder, slash, stem = name.rpartition("/")
    return folder + slash + (mark.sub("", stem).strip("-_.") or stem)


def _where_unique(originals: dict[str, str], shorter: dict[str, str]) -> dict[str, str]:
    counts = Counter(shorter.values())
    return {
        name: shorter[stem] if counts[shorter[stem]] == 1 else stem
        for name, stem in originals.items()
    }
