"""One name under several spellings, as typing and spreadsheets make them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable


def text_key(text: str) -> str:
    """The same whatever the letter case, the spaces, and the encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def identifier_key(text: str) -> str:
    """Also the same once a spreadsheet has saved 00177 as 177, or as 177.0."""
    key = text_key(text)
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", key)
    return number[1] if number else key


def usual_spellings(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """Each text's commonest spelling. The order of the texts plays no role."""
    counts = Counter(texts)
    usual: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual.setdefault(key(text), text)
    return {text: usual[key(text)] for text in counts}
