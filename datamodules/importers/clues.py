"""What a picture's file name and DICOM tags say of its view, side and visit."""

import re
from pathlib import PurePosixPath

from pydicom import Dataset

from datamodules.cohort.tables import SIDES, VIEWS
from datamodules.images.image import View
from datamodules.importers.draft import OBLIQUE, Picture
from datamodules.importers.lookup import without_suffix

VIEW_WORDS = {**VIEWS, "obl": OBLIQUE, "oblique": OBLIQUE}
# In a description, "la" is as likely an article.
_DESCRIPTION_WORDS = {
    **{word: view for word, view in VIEW_WORDS.items() if word != "la"},
    **dict.fromkeys(["anteroposterior", "posteroanterior", "antero", "postero"], View.AP.value),
    **dict.fromkeys(["mediolateral", "lateromedial", "latero"], View.LA.value),
}
_VIEW_POSITIONS = {
    **VIEW_WORDS,
    **dict.fromkeys(["ll", "rl"], View.LA.value),
    **dict.fromkeys(["llo", "rlo", "lao", "rao", "lpo", "rpo"], OBLIQUE),
}
_LETTER = r"[^\W\d_]"
# At most two digits may follow a view, as in AP0: PA00123 is a patient.
_VIEW_IN_NAME = re.compile(rf"(?<!{_LETTER})({'|'.join(VIEW_WORDS)})\d{{0,2}}(?![^\W_])", re.I)
_SIDE_IN_NAME = re.compile(rf"(?<!{_LETTER})({'|'.join(SIDES)})(?![^\W_])", re.I)
_SEPARATORS = "-_. /"
_CUT = "\0"


def read_clues(picture: Picture, header: Dataset | None) -> None:
    """Tags come before the name. Clues that disagree decide nothing."""
    views, sides = _read_name(picture)
    if header is not None:
        picture.patient = _tag(header, "PatientID")
        picture.accession = _tag(header, "AccessionNumber")
        picture.study_uid = _tag(header, "StudyInstanceUID")
        picture.taken = _taken(header)
        views, sides = _tagged_views(header) or views, _tagged_sides(header) or sides
    if OBLIQUE in views and not views >= set(View):  # as in "PA oblique"
        views = {OBLIQUE}
    picture.view, picture.side = _only(views), _only(sides)


def _read_name(picture: Picture) -> tuple[set[str], set[str]]:
    """The visit is the name less its view and side. Return the views and sides in it."""
    *folders, stem = PurePosixPath(without_suffix(picture.name)).parts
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
        picture.visit = "-".join(pieces) or picture.file.parent.name
    return views, sides


def _tagged_views(header: Dataset) -> set[str]:
    codes = [_tag(code, "CodeMeaning") for code in header.get("ViewCodeSequence") or []]
    views = _meanings(_tag(header, "ViewPosition"), _VIEW_POSITIONS)
    for text in [*codes, _tag(header, "SeriesDescription")]:
        named = _meanings(text, _DESCRIPTION_WORDS)
        if not named >= set(View):  # "Wrist PA and lateral" describes the series, not the picture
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
