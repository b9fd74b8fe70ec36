"""The one reader of radiographs, for training and prediction."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from datamodules.errors import InputError

MAX_MEGAPIXELS = 100
WHITE = 65535
FORMATS = ("PNG", "JPEG", "TIFF", "BMP")


def read_radiograph(path: str | Path) -> np.ndarray:
    """Return float32 H×W in [0, 1]."""
    return decode_radiograph(Path(path)).astype(np.float32) / WHITE


def decode_radiograph(path: Path) -> np.ndarray:
    """Return uint16 H×W, turned as its EXIF tag says and stretched to the full range.

    The stretch makes 8-bit, 12-bit and 16-bit copies of one exposure alike.
    """
    _check_header(path)
    # imdecode refuses a truncated JPEG, where imread would fill it up with grey.
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError(f"{path} is damaged or cut short. Export it again.")
    stretched = np.empty(pixels.shape, np.uint16)
    return cv2.normalize(pixels, stretched, 0, WHITE, cv2.NORM_MINMAX, cv2.CV_16U)


def _check_header(path: Path) -> None:
    too_large = InputError(f"{path} has over {MAX_MEGAPIXELS} megapixels. Crop or shrink it.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=FORMATS) as header,
        ):
            megapixels = header.width * header.height / 1e6
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore it, or correct the path.") from None
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a picture in a known format"
        raise InputError(
            f"{path} cannot be read ({cause}). Supply it as one of {', '.join(FORMATS)}."
        ) from None
    if megapixels > MAX_MEGAPIXELS:
        raise too_large
