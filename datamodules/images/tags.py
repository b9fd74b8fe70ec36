"""DICOM values as devices write them: often empty, and sometimes against the standard."""

import math
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue

_MAX_ASPECT_RATIO = 5


def value(header: Dataset, keyword: str) -> Any:
    """The parsed value; the raw bytes where pydicom cannot parse them; None if it is absent."""
    try:
        return header.get(keyword)
    except Exception:  # of many classes, as pydicom parses on first use
        return header.get_item(keyword).value


def words(header: Dataset, keyword: str) -> list[str]:
    """Each of the tag's values, in capitals."""
    found = value(header, keyword)
    if isinstance(found, bytes):
        found = found.decode("latin-1").split("\\")
    parts = found if isinstance(found, MultiValue | list) else [found]
    return ["" if part is None else str(part).strip(" \0").upper() for part in parts]


def numbers(header: Dataset, keyword: str) -> list[float]:
    """Each of the tag's values, with NaN for one that is no number. A decimal comma is read."""
    return [_number(word) for word in words(header, keyword)]


def number(header: Dataset, keyword: str) -> float | None:
    """The tag's first value, if that is a number."""
    return next((first for first in numbers(header, keyword)[:1] if not math.isnan(first)), None)


def pixel_spacing(header: Dataset) -> tuple[float, float] | None:
    """A pixel's width and height in mm. An aspect ratio alone gives a width of 1."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        if size := _pixel_size(header, keyword):
            return size
    size = _pixel_size(header, "PixelAspectRatio")
    return (1.0, size[1] / size[0]) if size and size[0] != size[1] else None


def _pixel_size(header: Dataset, keyword: str) -> tuple[float, float] | None:
    match numbers(header, keyword):
        case [height, width] if 0 < width / _MAX_ASPECT_RATIO < height < width * _MAX_ASPECT_RATIO:
            return width, height
    return None


def _number(word: str) -> float:
    try:
        parsed = float(word.replace(",", "."))
    except ValueError:
        return math.nan
    return parsed if math.isfinite(parsed) else math.nan
