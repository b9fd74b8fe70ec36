"""DICOM pixels as a viewer shows them. A display tag that cannot be used gives way to the next."""

from collections.abc import Iterator

import cv2
import numpy as np
from pydicom import Dataset, Sequence
from pydicom.pixels import apply_windowing

from datamodules.images import tags
from datamodules.images.shutters import with_shutters

GREY = ("MONOCHROME1", "MONOCHROME2")
_WORD = 2**16


def displayed(stored: np.ndarray, header: Dataset, step: int = 1) -> np.ndarray:
    """Float32 with the bone bright. `stored` holds every `step`-th row and column."""
    if header.PhotometricInterpretation not in GREY:
        shown: np.ndarray = stored.astype(np.float32)
    elif stored.itemsize > 2:
        shown = _grey_levels(stored, header)
    else:
        # Through a table, since an image has far fewer levels than pixels.
        levels = np.arange(int(stored.min()), int(stored.max()) + 1)
        table = np.zeros(256**stored.itemsize, np.float32)
        table[levels] = _grey_levels(levels, header)  # negative levels wrap, as in the cast below
        shown = cv2.LUT(stored.astype(f"u{stored.itemsize}", copy=False), table)
    return with_shutters(_without_padding(shown, stored, header), header, step)


def _grey_levels(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """The modality LUT or rescale, then the first VOI LUT or window that shows anything."""
    usable = Dataset()  # what pydicom's windowing reads, without the header's oddities
    usable.PhotometricInterpretation = header.PhotometricInterpretation
    usable.BitsStored, usable.PixelRepresentation = header.BitsStored, header.PixelRepresentation
    levels = stored
    slope, intercept = tags.number(header, "RescaleSlope"), tags.number(header, "RescaleIntercept")
    if slope and intercept is not None:
        usable.RescaleSlope, usable.RescaleIntercept = slope, intercept
        levels = stored.astype(np.float64) * slope + intercept
    looked_up = next(filter(np.ptp, _lookups(stored, header, "ModalityLUTSequence")), None)
    if looked_up is not None:
        levels, usable.BitsStored, usable.PixelRepresentation = looked_up, 16, 0
    levels = next(filter(np.ptp, _values_of_interest(levels, header, usable)), levels)
    inverse = header.PhotometricInterpretation == "MONOCHROME1"
    inverse |= "INVERSE" in tags.words(header, "PresentationLUTShape")
    return levels.astype(np.float32) * (-1 if inverse else 1)


def _values_of_interest(
    levels: np.ndarray, header: Dataset, usable: Dataset
) -> Iterator[np.ndarray]:
    yield from _lookups(levels, header, "VOILUTSequence")
    functions = {"SIGMOID", "LINEAR_EXACT"} & {*tags.words(header, "VOILUTFunction")}
    usable.VOILUTFunction = min(functions, default="LINEAR")
    centres, widths = tags.numbers(header, "WindowCenter"), tags.numbers(header, "WindowWidth")
    for centre, width in zip(centres, widths, strict=False):
        # Some devices write a width of 0 or 1 for no window.
        if width > 1 and not np.isnan(centre):
            usable.WindowCenter, usable.WindowWidth = centre, width
            yield apply_windowing(levels, usable)


def _lookups(levels: np.ndarray, header: Dataset, keyword: str) -> Iterator[np.ndarray]:
    """The levels through each LUT of the sequence. pydicom's own lookup wraps at 8 bits."""
    sequence = tags.value(header, keyword)
    for lut in sequence if isinstance(sequence, Sequence) else []:
        descriptor = tags.numbers(lut, "LUTDescriptor")
        if len(descriptor) != 3 or np.isnan(descriptor).any():
            continue
        entries = _entries(lut, count=int(descriptor[0]) % _WORD or _WORD)
        if len(entries) > 1:
            first = _as_signed(descriptor[1], bool(header.PixelRepresentation or levels.min() < 0))
            yield entries.take((levels.round() - first).astype(np.intp), mode="clip")


def _entries(lut: Dataset, count: int) -> np.ndarray:
    data = tags.value(lut, "LUTData")
    if isinstance(data, bytes):
        order = ">" if lut.original_encoding[1] is False else "<"
        entries = np.frombuffer(data, f"{order}u2", len(data) // 2)
    else:
        entries = np.ravel([] if data is None else data).astype(np.uint16)
    if len(entries) == (count + 1) // 2:  # 8-bit entries, two in a word
        entries = entries.astype("<u2").view(np.uint8)
    return entries[:count]


def _as_signed(number: float, signed: bool) -> float:
    """Devices also write a negative value under the unsigned type."""
    return number - _WORD if signed and number >= _WORD // 2 else number


def _without_padding(shown: np.ndarray, stored: np.ndarray, header: Dataset) -> np.ndarray:
    """Padding turns black. Left far outside the image's range, it would flatten the stretch."""
    if (value := tags.number(header, "PixelPaddingValue")) is None:
        return shown
    limit = tags.number(header, "PixelPaddingRangeLimit")
    ends = [value, value if limit is None else limit]
    low, high = sorted(int(_as_signed(end, stored.dtype.kind == "i")) for end in ends)
    padding = (stored >= low) & (stored <= high)
    return np.where(padding, shown.min(where=~padding, initial=shown.max()), shown)
