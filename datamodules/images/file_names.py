"""What a file's name says of its view, side and visit."""

import re
import unicodedata
from pathlib import PurePosixPath
from typing import NamedTuple

from datamodules.images.image import View
from datamodules.images.views import BONE_WORDS, LETTER, SIDES, VIEW_PATTERNS, most_specific

_PATTERNS = {**VIEW_PATTERNS, View.LA: f"{VIEW_PATTERNS[View.LA]}|la"}
# At most two digits may follow a view, as in AP0: PA00123 is a patient.
_WORD = rf"(?<!{LETTER})(?:{{}})(\d{{{{0,2}}}})(?![^\W_])"
_SIDE = re.compile(rf"(?<!{LETTER})({'|'.join(SIDES)})(?![^\W_])", re.I)
_COPY_MARK = re.compile(r"(?: ?\(\d{1,2}\)|[-_ ]+copy(?: \d+)?)+$", re.I)
_SEPARATORS = "-_. /"
_CUT = "\0"


class NameClues(NamedTuple):
    views: set[View]
    sides: set[str]
    visit: str  # the name less its view and side; empty if nothing else is in it
    number: str  # the 1 of AP1


def read_name(name: str, bone_is_view: bool = False) -> NameClues:
    """`name` has no file type. With `bone_is_view`, "scaphoid" and "navicular" name a view."""
    patterns = dict(_PATTERNS)
    if bone_is_view:
        patterns[View.SCAPHOID] += f"|{BONE_WORDS}"
    *folders, stem = PurePosixPath(unicodedata.normalize("NFC", name)).parts
    # "00123_AP (1)" is a second download, but "AP (1)" and "AP (2)" may be two patients.
    if re.search(r"\d{3}", unmarked := _COPY_MARK.sub("", stem)):
        stem = unmarked

    views, numbers = set(), []
    for view, pattern in patterns.items():
        word = re.compile(_WORD.format(pattern), re.I)
        if found := word.findall(stem):
            views.add(view)
            numbers += found
            stem = word.sub(_CUT, stem)
    sides = {SIDES[word.lower()] for word in _SIDE.findall(stem)}

    # A folder counts by its whole name only: exports have folders such as PA0/ST0/SE0.
    places, folder_views, folder_sides = [], set(), set()
    for folder in folders:
        if named := {view for view in patterns if re.fullmatch(patterns[view], folder, re.I)}:
            folder_views |= named
        elif folder.lower() in SIDES:
            folder_sides.add(SIDES[folder.lower()])
        else:
            places.append(folder)

    rest = "/".join([*places, _SIDE.sub(_CUT, stem)])
    visit = "-".join(kept for piece in rest.split(_CUT) if (kept := piece.strip(_SEPARATORS)))
    views = most_specific(views or folder_views)
    return NameClues(views, sides or folder_sides, visit, max(numbers, default=""))
