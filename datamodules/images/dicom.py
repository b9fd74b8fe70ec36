"""A DICOM file's header, and its pixels as they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.pixels import pixel_array

from datamodules.errors import InputError
from datamodules.images import dicom_codecs, tags
from datamodules.images.display import GREY

_PREAMBLE = 128
# Without a preamble, a file opens with an element of group 0002 or 0008, in either byte order.
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_SYNTAXES = {  # by whether the types are implicit, and whether it is little-endian
    (True, True): uid.ImplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


@contextmanager
def explained(name: Path | str) -> Iterator[None]:
    """pydicom parses lazily, so any use of a dataset can fail, with errors of many classes."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2].strip()
        raise InputError(
            f"{name} is damaged or cut short ({cause}). Export it again, uncompressed if you can."
        ) from None


def read_header(path: Path) -> Dataset | None:
    """None for a file that is no DICOM. Large values, such as the pixels, are read on first use."""
    with path.open("rb") as file:
        start = file.read(_PREAMBLE + 4)
    if start[_PREAMBLE:] == b"DICM":
        with explained(path):
            return with_transfer_syntax(pydicom.dcmread(path, defer_size="64 KB"))
    if start[:2] not in _FIRST_GROUPS:
        return None
    try:
        header = pydicom.dcmread(path, defer_size="64 KB", force=True)
    except Exception:  # another kind of file that happens to open with these bytes
        return None
    is_dicom = "SOPClassUID" in header or "PixelData" in header
    return with_transfer_syntax(header) if is_dicom else None


def with_transfer_syntax(header: Dataset) -> Dataset:
    """A dataset without file meta information is uncompressed. The one passed in is unchanged."""
    if getattr(header, "file_meta", {}).get("TransferSyntaxUID"):
        return header
    completed = Dataset({element.tag: element for element in header.elements()})
    implicit, little_endian = header.original_encoding
    completed.set_original_encoding(implicit, little_endian, header.original_character_set)
    completed.file_meta = FileMetaDataset()
    completed.file_meta.TransferSyntaxUID = _SYNTAXES.get(
        header.original_encoding,  # type: ignore[arg-type]
        uid.ExplicitVRLittleEndian,
    )
    if header.get("SOPClassUID"):
        completed.file_meta.MediaStorageSOPClassUID = header.SOPClassUID
    return completed


def stored_pixels(name: Path | str, header: Dataset) -> np.ndarray:
    """H×W, before any rescale or window."""
    if "PixelData" not in header:
        raise InputError(f"{name} holds no pixels, or is cut short. Export it again.")
    if (frames := int(tags.number(header, "NumberOfFrames") or 1)) > 1:
        raise InputError(f"{name} has {frames} frames. Export the radiograph as one image.")
    if header.SamplesPerPixel == 1 and header.PhotometricInterpretation not in GREY:
        raise InputError(f"{name} is in {header.PhotometricInterpretation}. Export it in grey.")
    ours = dicom_codecs.is_available(header.file_meta.TransferSyntaxUID)
    pixels = pixel_array(header, decoding_plugin=dicom_codecs.PLUGIN if ours else "")
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if header.SamplesPerPixel == 3 else pixels
