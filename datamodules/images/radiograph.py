"""The one reader of radiographs, for preparing, training and prediction."""

import hashlib
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image
from PIL import TiffImagePlugin
from pydicom import Dataset

from datamodules.errors import InputError
from datamodules.images import dicom, tags
from datamodules.images.clues import read_clues
from datamodules.images.display import displayed
from datamodules.images.image import Image, View

Source = str | Path | np.ndarray | Dataset

MAX_MEGAPIXELS = 100
WHITE = 65535
FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
PREVIEW_PIXELS = 400
_TIFF_WHITE_IS_ZERO = 0


class Preview(NamedTuple):
    size: tuple[int, int]  # the whole image's width and height
    pixels: np.ndarray  # uint16, every n-th row and column


def read_image(source: Source, view: View | None = None) -> Image:
    """The pixels, with what the tags and the file's name say. A given `view` stands."""
    return image_from(source, source_header(source), view)


def source_header(source: Source) -> Dataset | None:
    """None for a source that is no DICOM."""
    if isinstance(source, Dataset):
        return dicom.with_transfer_syntax(source)
    if isinstance(source, np.ndarray):
        return None
    if not isinstance(source, str | Path):
        raise InputError(
            f"A {type(source).__name__} is no image. Pass a path, an array or a pydicom dataset."
        )
    return dicom_header(Path(source))


def image_from(source: Source, header: Dataset | None, view: View | None = None) -> Image:
    """`read_image`, for a caller that has the `source_header` already."""
    if isinstance(source, np.ndarray):
        return Image(from_array(source), view)
    path = Path("The dataset" if isinstance(source, Dataset) else source)
    pixels = _shown(path, _stored(path, header), header)
    with dicom.explained(path):
        clues = read_clues(path.name, header)
    return Image(
        pixels,
        view or clues.view,
        None if header is None else tags.pixel_spacing(header),
        clues.side,
        clues.patient,
        clues.study_uid or clues.accession,
    )


def read_radiograph(path: str | Path) -> np.ndarray:
    """Return float32 H×W in [0, 1], with the bone bright."""
    return decode_radiograph(Path(path)).astype(np.float32) / WHITE


def decode_radiograph(path: Path, header: Dataset | None = None) -> np.ndarray:
    """Return uint16 H×W, as a viewer shows it and stretched to the full range.

    The stretch makes 8-bit, 12-bit and 16-bit copies of one exposure alike.
    """
    header = dicom_header(path) if header is None else header
    return _shown(path, _stored(path, header), header)


def from_array(pixels: np.ndarray) -> np.ndarray:
    """What `decode_radiograph` gives, for grey H×W or RGB H×W×3 pixels with the bone bright."""
    is_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4))
    if not is_image or not pixels.size or pixels.dtype.kind not in "uif":
        raise InputError(f"An array of {pixels.dtype} {pixels.shape} is no image. Pass H×W.")
    _check_size("The array", *pixels.shape[:2])
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("The array has values that are not finite. Replace them.")
    grey = pixels[..., :3].mean(axis=2) if pixels.ndim == 3 else pixels
    return _stretched(grey if grey.dtype in (np.uint8, np.uint16) else grey.astype(np.float32))


def preview_radiograph(path: Path, header: Dataset | None) -> Preview:
    """Decode all of it, which finds any damage, but work on a sample only."""
    stored = _stored(path, header)
    shown = _shown(path, _sample(stored), header, _step(stored))
    return Preview((stored.shape[1], stored.shape[0]), shown)


def fingerprint(pixels: np.ndarray) -> str:
    """The same for copies of a decoded image, whatever their names, tags and compression."""
    return hashlib.sha256(_sample(pixels).tobytes()).hexdigest()


def dicom_header(path: Path) -> Dataset | None:
    """None for a file that is no DICOM."""
    with _opening(path):
        return dicom.read_header(path)


def _step(pixels: np.ndarray) -> int:
    return math.ceil(max(pixels.shape) / PREVIEW_PIXELS)


def _sample(pixels: np.ndarray) -> np.ndarray:
    step = _step(pixels)
    return np.ascontiguousarray(pixels[::step, ::step])


def _stored(path: Path, header: Dataset | None) -> np.ndarray:
    if header is None:
        return _decode_image(path)
    with dicom.explained(path):
        _check_size(path, header.get("Columns") or 0, header.get("Rows") or 0)
        return dicom.stored_pixels(path, header)


def _shown(path: Path, pixels: np.ndarray, header: Dataset | None, step: int = 1) -> np.ndarray:
    if header is not None:
        with dicom.explained(path):
            pixels = displayed(pixels, header, step)
    return _stretched(pixels)


def _stretched(pixels: np.ndarray) -> np.ndarray:
    stretched = np.empty(pixels.shape, np.uint16)
    return cv2.normalize(pixels, stretched, 0, WHITE, cv2.NORM_MINMAX, cv2.CV_16U)


def _decode_image(path: Path) -> np.ndarray:
    with (
        _opening(path),
        warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning),
        PIL.Image.open(path, formats=FORMATS) as header,
    ):
        _check_size(path, *header.size)
        photometric = getattr(header, "tag_v2", {}).get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION)
    # imdecode refuses a truncated JPEG, where imread would fill it up with grey.
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError(f"{path} is damaged or cut short. Export it again.")
    # OpenCV heeds this tag at 8 bits only.
    inverse = photometric == _TIFF_WHITE_IS_ZERO and pixels.dtype == np.uint16
    return cv2.bitwise_not(pixels) if inverse else pixels


def _check_size(path: Path | str, width: float, height: float) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise _too_large(path)


def _too_large(path: Path | str) -> InputError:
    return InputError(f"{path} has over {MAX_MEGAPIXELS} megapixels. Crop or shrink it.")


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore it, or correct the path.") from None
    except PIL.Image.DecompressionBombError:
        raise _too_large(path) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not an image in a known format"
        raise InputError(
            f"{path} cannot be read ({cause}). Supply it as one of DICOM, {', '.join(FORMATS)}."
        ) from None
