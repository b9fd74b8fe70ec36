"""DICOM pixels: as they are stored, and as a viewer shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut, apply_voi_lut, pixel_array

from datamodules.errors import InputError
from datamodules.images import dicom_codecs

_GREY = ("MONOCHROME1", "MONOCHROME2")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """pydicom parses lazily, so any use of a dataset can fail, with errors of many classes."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2].strip()
        raise InputError(
            f"{path} is damaged or cut short ({cause}). Export it again, uncompressed if you can."
        ) from None


def read_header(path: Path) -> Dataset:
    """Large values, such as the pixels, are read on first use."""
    return pydicom.dcmread(path, defer_size="64 KB")


def stored_pixels(path: Path, header: Dataset) -> np.ndarray:
    """H×W, before any rescale or window."""
    if "PixelData" not in header:
        raise InputError(f"{path} holds no pixels, or is cut short. Export it again.")
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"{path} has {frames} frames. Export the radiograph as one picture.")
    if header.SamplesPerPixel == 1 and header.PhotometricInterpretation not in _GREY:
        raise InputError(f"{path} is in {header.PhotometricInterpretation}. Export it in grey.")
    ours = dicom_codecs.is_available(header.file_meta.TransferSyntaxUID)
    pixels = pixel_array(header, decoding_plugin=dicom_codecs.PLUGIN if ours else "")
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if header.SamplesPerPixel == 3 else pixels


def displayed(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """Float32 with the bone bright, after the rescale and the first window or LUT."""
    if header.PhotometricInterpretation not in _GREY:
        return stored.astype(np.float32)
    if stored.itemsize > 2:
        return _grey_levels(stored, header)
    # Through a table, since a picture has far fewer levels than pixels.
    low, high = int(stored.min()), int(stored.max())
    table = _grey_levels(np.arange(low, high + 1), header)
    shown = table.take(np.subtract(stored, low, dtype=np.intp))
    return _without_padding(shown, stored, header)


def _grey_levels(stored: np.ndarray, header: Dataset) -> np.ndarray:
    for lut in [*header.get("ModalityLUTSequence", []), *header.get("VOILUTSequence", [])]:
        # pydicom indexes a LUT in the type of its entries, which wraps round at 8 bits.
        lut.LUTDescriptor = [*lut.LUTDescriptor[:2], 16]
    levels = apply_modality_lut(stored, header)
    if header.get("VOILUTSequence"):
        levels = apply_voi_lut(levels.round().astype(int), header)
    elif _has_window(header):
        windowed = apply_voi_lut(levels, header)
        if np.ptp(windowed):  # a window beside all values shows nothing
            levels = windowed
    inverse = header.PhotometricInterpretation == "MONOCHROME1"
    inverse |= header.get("PresentationLUTShape") == "INVERSE"
    return levels.astype(np.float32) * (-1 if inverse else 1)


def _has_window(header: Dataset) -> bool:
    """Some devices write a width of 0 or 1 for none."""
    width, centre = header.get("WindowWidth"), header.get("WindowCenter")
    return width is not None and centre is not None and np.ravel(width)[0] > 1


def _without_padding(shown: np.ndarray, stored: np.ndarray, header: Dataset) -> np.ndarray:
    """Padding turns black. Left far outside the picture's range, it would flatten the stretch."""
    if (value := header.get("PixelPaddingValue")) is None:
        return shown
    limit = header.get("PixelPaddingRangeLimit")
    low, high = sorted([value, value if limit is None else limit])
    padding = (stored >= low) & (stored <= high)
    return np.where(padding, shown.min(where=~padding, initial=shown.max()), shown)
