"""The usual names of views and sides, in sheets, DICOM tags and file names."""

import re
import unicodedata

from datamodules.images.image import View

LETTER = r"[^\W\d_]"
_GAP = r"[-_ ]?"
# Patterns of whole words. The most specific view comes first.
VIEW_PATTERNS = {
    View.SCAPHOID: (
        rf"uln(?:ar)?{_GAP}(?:dev(?:iation|iated)?|flex(?:ion)?|(?:ab)?du[ck]tion)|ud|stecher|ziter"
        rf"|(?:scaphoid|navicular){_GAP}(?:view|projection)"
    ),
    View.OBL: (
        rf"obl(?:i|iq|ique|iqua|iquo|icua|icuo)?|schr(?:ä|ae|a)g|schuin"
        rf"|(?:semi{_GAP})?(?:pronated|supinated)(?:{_GAP}obl(?:ique)?)?"
        rf"|semi{_GAP}(?:pron(?:ation)?|sup(?:ination)?|prone)"
    ),
    View.LA: (
        rf"lat|lat[eé]ra+le?|(?:medio{_GAP}lateral|latero{_GAP}(?:medial|lateral))e?"
        r"|seitl(?:ich)?|profil[eo]?|perfil"
    ),
    View.AP: (
        rf"ap|pa|frontal|(?:antero{_GAP}posterior|postero{_GAP}anterior)e?"
        rf"|dorso{_GAP}(?:palmar|volar)"
    ),
}
# These name a view, but as often the whole examination: "Scaphoid lateral".
BONE_WORDS = "scaphoid|navicular"
# With words that are too short, or too common, to count in a file's name.
_IN_TEXT = VIEW_PATTERNS | {
    View.OBL: f"{VIEW_PATTERNS[View.OBL]}|llo|rlo|lao|rao|lpo|rpo",
    View.LA: f"{VIEW_PATTERNS[View.LA]}|ll|rl|lm|ml",
    View.AP: f"{VIEW_PATTERNS[View.AP]}|dp|dv|face|frente",
}
SIDES = {"l": "L", "left": "L", "lt": "L", "r": "R", "right": "R", "rt": "R"}
_SIDES_IN_TEXT = {
    **SIDES,
    **dict.fromkeys(["links", "gauche", "izquierda", "izquierdo", "sinistro", "sinistra"], "L"),
    **dict.fromkeys(["rechts", "droit", "droite", "derecha", "derecho", "destro", "destra"], "R"),
}
_AND = re.compile(r"[/+&]|\b(?:and|und|et|y)\b")


def views_in(text: str) -> set[View]:
    """One view for "PA oblique", and two for "PA/oblique" or "PA lateral"."""
    views = set()
    for part in filter(None, _AND.split(_plain(text).replace("w/", " "))):
        views |= most_specific(
            {
                view
                for view, pattern in _IN_TEXT.items()
                if re.search(rf"(?<!{LETTER})(?:{pattern})(?!{LETTER})", part)
            }
        )
    return views


def lists_views(text: str) -> bool:
    """Whether it describes an examination: "PA and lateral", or "ap/" and a word we do not know."""
    after = re.search(rf"\b(?:ap|pa)\W*[/+&] ?({LETTER}+)", _plain(text))
    unknown = after is not None and not (views_in(after[1]) or sides_in(after[1]))
    return unknown or len(views_in(text)) > 1


def most_specific(views: set[View]) -> set[View]:
    """Obliques and scaphoid views are taken, and tagged, as PA. Other clues contradict."""
    if {View.AP, View.LA} <= views or {View.SCAPHOID, View.LA} <= views:
        return views
    return next(({view} for view in VIEW_PATTERNS if view in views), set())


def view_cell(cell: str) -> str:
    """A cell that is there to name a view, so "la" is no article, and "scaphoid" no bone."""
    plain = _plain(cell)
    views = {View.LA} if re.fullmatch(r"la ?\d*", plain) else views_in(plain)
    if re.search(BONE_WORDS, plain) and views <= {View.AP}:
        views = {View.SCAPHOID}
    if len(views) != 1:
        raise ValueError("Write AP, LA, OBL or SCAPHOID")
    return views.pop().value


def sides_in(text: str) -> set[str]:
    """The l of "l'enfant" is no side."""
    words = re.findall(rf"{LETTER}+(?:['\u2019]{LETTER}+)?", _plain(text))
    return {_SIDES_IN_TEXT[word] for word in words if word in _SIDES_IN_TEXT}


def _plain(text: str) -> str:
    """In lower case, with "p.a." as "pa"."""
    text = unicodedata.normalize("NFKC", text).lower()
    return re.sub(rf"(?<!{LETTER})([apdl])[./-] ?([apvl])(?!{LETTER})", r"\1\2", text)
