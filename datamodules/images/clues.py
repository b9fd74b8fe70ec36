"""What an image's file name and DICOM tags say of its view, side and visit."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from pydicom import Dataset

from datamodules.images.image import View

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".dcm", ".dicom", ".ima"}
SIDES = {"l": "L", "left": "L", "lt": "L", "r": "R", "right": "R", "rt": "R"}
VIEW_WORDS: dict[str, str] = {
    **dict.fromkeys(["ap", "pa", "frontal"], View.AP),
    **dict.fromkeys(["la", "lat", "lateral"], View.LA),
    **dict.fromkeys(["obl", "oblique"], View.OBL),
}
# In a description, "la" is as likely an article.
_DESCRIPTION_WORDS = {
    **{word: view for word, view in VIEW_WORDS.items() if word != "la"},
    **dict.fromkeys(["anteroposterior", "posteroanterior", "antero", "postero"], View.AP.value),
    **dict.fromkeys(["mediolateral", "lateromedial", "latero"], View.LA.value),
}
_VIEW_POSITIONS = {
    **VIEW_WORDS,
    **dict.fromkeys(["ll", "rl"], View.LA.value),
    **dict.fromkeys(["llo", "rlo", "lao", "rao", "lpo", "rpo"], View.OBL),
}
_LETTER = r"[^\W\d_]"
# At most two digits may follow a view, as in AP0: PA00123 is a patient.
_VIEW_IN_NAME = re.compile(rf"(?<!{_LETTER})({'|'.join(VIEW_WORDS)})\d{{0,2}}(?![^\W_])", re.I)
_SIDE_IN_NAME = re.compile(rf"(?<!{_LETTER})({'|'.join(SIDES)})(?![^\W_])", re.I)
_SEPARATORS = "-_. /"
_CUT = "\0"


@dataclass(frozen=True)
class Clues:
    """Text that is not known is empty."""

    view: View | None = None
    side: str = ""
    visit: str = ""  # the name less its view and side
    patient: str = ""
    accession: str = ""
    study_uid: str = ""
    taken: tuple[str, int] = ("", 0)  # time and instance number


def read_clues(name: str, header: Dataset | None, home: str = "") -> Clues:
    """Tags come before the name. Clues that disagree decide nothing.

    `home` stands for the visit where the name holds nothing but a view and a side.
    """
    views, sides, visit = _read_name(name, home)
    clues = Clues(visit=visit)
    if header is not None:
        clues = replace(
            clues,
            patient=_tag(header, "PatientID"),
            accession=_tag(header, "AccessionNumber"),
            study_uid=_tag(header, "StudyInstanceUID"),
            taken=_taken(header),
        )
        views, sides = _tagged_views(header) or views, _tagged_sides(header) or sides
    if View.OBL in views and not views >= {View.AP, View.LA}:  # as in "PA oblique"
        views = {View.OBL}
    return replace(clues, view=View(min(views)) if len(views) == 1 else None, side=_only(sides))


def without_suffix(name: str) -> str:
    """Other endings stay: a DICOM is often named by a UID, which is full of points."""
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in IMAGE_SUFFIXES else name


def _read_name(name: str, home: str) -> tuple[set[str], set[str], str]:
    """The views and sides in it, and the visit."""
    *folders, stem = PurePosixPath(without_suffix(name)).parts
    # A folder counts by its whole name only: exports have folders such as PA0/ST0/SE0.
    words = [folder.lower() for folder in folders]
    views = {VIEW_WORDS[word] for word in words if word in VIEW_WORDS}
    sides = {SIDES[word] for word in words if word in SIDES}
    views = {VIEW_WORDS[word.lower()] for word in _VIEW_IN_NAME.findall(stem)} or views
    sides = {SIDES[word.lower()] for word in _SIDE_IN_NAME.findall(stem)} or sides
    if views:
        places = [folder for folder in folders if folder.lower() not in VIEW_WORDS | SIDES]
        rest = "/".join([*places, _SIDE_IN_NAME.sub(_CUT, _VIEW_IN_NAME.sub(_CUT, stem))])
        pieces = [kept for piece in rest.split(_CUT) if (kept := piece.strip(_SEPARATORS))]
        return views, sides, "-".join(pieces) or home
    return views, sides, ""


def _tagged_views(header: Dataset) -> set[str]:
    codes = [_tag(code, "CodeMeaning") for code in header.get("ViewCodeSequence") or []]
    views = _meanings(_tag(header, "ViewPosition"), _VIEW_POSITIONS)
    for text in [*codes, _tag(header, "SeriesDescription")]:
        named = _meanings(text, _DESCRIPTION_WORDS)
        if not named >= {
            View.AP,
            View.LA,
        }:  # "PA and lateral" describes the series
            views |= named
    return views


def _tagged_sides(header: Dataset) -> set[str]:
    keywords = ["ImageLaterality", "Laterality", "SeriesDescription"]
    return next(filter(None, (_meanings(_tag(header, key), SIDES) for key in keywords)), set())


def _taken(header: Dataset) -> tuple[str, int]:
    times = [
        _tag(header, f"{kind}Date") + time
        for kind in ("Acquisition", "Content", "Series")
        if (time := _tag(header, f"{kind}Time"))
    ]
    number = _tag(header, "InstanceNumber")
    return next(iter(times), ""), int(number) if number.isdecimal() else 0


def _meanings(text: str, words: dict[str, str]) -> set[str]:
    return {words[word] for word in re.findall(f"{_LETTER}+", text.lower()) if word in words}


def _tag(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def _only(choices: set[str]) -> str:
    return next(iter(choices)) if len(choices) == 1 else ""
