"""A pydicom decoding plug-in on imagecodecs, which reads 12-bit JPEG and releases the GIL."""

from collections.abc import Callable
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

PLUGIN = "scaphoid"
_END_OF_IMAGE = b"\xff\xd9"


def _whole(decode: Callable[..., Any], frame: bytes, runner: Any) -> np.ndarray:
    # libjpeg fills up a stream that is cut short, without complaint.
    if _END_OF_IMAGE not in frame[-4096:].rstrip(b"\0")[-8:]:
        raise ValueError("the compressed image has no end")
    pixels = decode(frame)
    if pixels.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("the compressed image's size is not the one in the header")
    runner.set_option("planar_configuration", 0)
    return pixels


def _jpeg(frame: bytes, runner: Any) -> np.ndarray:
    # Naming one colour space twice keeps the stored channels, which pydicom then converts.
    space = "RGB" if runner.samples_per_pixel == 3 else None
    decode = partial(imagecodecs.jpeg8_decode, colorspace=space, outcolorspace=space)
    pixels = _whole(decode, frame, runner)
    if runner.transfer_syntax == uid.JPEGExtended12Bit and not runner.pixel_representation:
        # pydicom masks the unused bits, which would turn a lossy overshoot from white to black.
        return pixels.clip(max=min(2**runner.bits_stored - 1, np.iinfo(pixels.dtype).max))
    return pixels


def _run_length(frame: bytes, runner: Any) -> np.ndarray:
    dtype = np.dtype(f"<u{runner.bits_allocated // 8}")
    runner.set_option("planar_configuration", 1)
    pixels = np.frombuffer(imagecodecs.dicomrle_decode(frame, dtype), dtype)
    return pixels.reshape(runner.samples_per_pixel, runner.rows, runner.columns)


_CODECS: dict[str, Callable[[bytes, Any], np.ndarray]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _jpeg),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, partial(_whole, imagecodecs.jpegls_decode)),
    **dict.fromkeys(
        [uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K],
        partial(_whole, imagecodecs.jpeg2k_decode),
    ),
    uid.RLELossless: _run_length,
}


def is_available(transfer_syntax: str) -> bool:
    return transfer_syntax in _CODECS


def decode_frame(frame: bytes, runner: Any) -> memoryview:
    pixels = _CODECS[runner.transfer_syntax](frame, runner)
    return np.ascontiguousarray(pixels, f"<u{runner.bits_allocated // 8}").data.cast("B")


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))
