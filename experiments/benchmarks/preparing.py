"""The whole `experiments.prepare` command, beside bare decoding of its images on all cores."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, get_frame

from datamodules.images.image import View
from datamodules.phantom.drawing import draw_wrist
from experiments.benchmarks.commands import time_command

HEIGHT = 2000
LABELS = "0 0.4 0.4 0.5 0.4 0.5 0.5 0.4 0.5\n1 0.42 0.44 0.48 0.45 0.48 0.46 0.42 0.45\n"


def as_dicom(pixels: np.ndarray, compress: bool) -> Dataset:
    data = Dataset()
    data.SOPClassUID = uid.ComputedRadiographyImageStorage
    data.set_pixel_data(pixels, "MONOCHROME2", 12)
    data.WindowCenter, data.WindowWidth = 2048, 4096
    if compress:
        frame = imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12)
        data.PixelData = encapsulate([bytes(frame)])
        data.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    return data


def _write_dicom(pixels: np.ndarray, path: Path, compress: bool) -> None:
    as_dicom(pixels, compress).save_as(path, enforce_file_format=True)


def _read_jpeg_dicom(path: Path) -> Any:
    return imagecodecs.jpeg8_decode(get_frame(pydicom.dcmread(path).PixelData, 0))


# A file type, a writer, and the fastest bare reader.
ENCODINGS: dict[str, tuple[str, Callable[[np.ndarray, Path], Any], Callable[[Path], Any]]] = {
    "16-bit PNG": (
        ".png",
        lambda pixels, path: cv2.imwrite(str(path), pixels),
        lambda path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED),
    ),
    "DICOM, JPEG Lossless": (".dcm", partial(_write_dicom, compress=True), _read_jpeg_dicom),
    "DICOM, uncompressed": (
        ".dcm",
        partial(_write_dicom, compress=False),
        lambda path: pydicom.dcmread(path).pixel_array,
    ),
}


def report(counts: list[int]) -> None:
    rng = np.random.default_rng(0)
    drawn = {view: draw_wrist(view, HEIGHT, False, True, rng).grey for view in View}
    deep = {
        v: grey * np.uint16(16) + rng.integers(16, size=grey.shape, dtype=np.uint16)
        for v, grey in drawn.items()
    }
    cores = cv2.getNumberOfCPUs()
    print(f"Synthetic images of {HEIGHT}×{HEIGHT * 4 // 5} from the file cache, {cores} cores")
    print(f"{'':22}{'studies':>8}{'prepare, s':>12}{'decoding, s':>13}{'ratio':>8}{'peak, MB':>10}")
    for name, (suffix, write, read) in ENCODINGS.items():
        for count in counts:
            with TemporaryDirectory() as scratch:
                for view, pixels in deep.items():
                    write(pixels, Path(scratch, view + suffix))
                files = _link_studies(Path(scratch), suffix, count)
                settings = [f"{key}={scratch}/{key}" for key in ("images", "labels", "out")]
                ours, megabytes = time_command("prepare", *settings, "format=yolo-obb")
                bare = _time_decoding(read, files, cores)
            print(
                f"{name:22}{count:8}{ours:12.1f}{bare:13.1f}{ours / bare:8.2f}{megabytes:10.0f}",
                flush=True,
            )


def _link_studies(root: Path, suffix: str, count: int) -> list[Path]:
    """Links to one pair, so that thousands of studies take no room."""
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    names = {f"{number:05}_{view}": view for number in range(count) for view in View}
    for name, view in names.items():
        (root / "images" / f"{name}{suffix}").hardlink_to(root / f"{view}{suffix}")
        (root / "labels" / f"{name}.txt").write_text(LABELS)
    (root / "labels/classes.txt").write_text("scaphoid\nfracture\n")
    return sorted((root / "images").iterdir())


def _time_decoding(read: Callable[[Path], Any], files: list[Path], cores: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(lambda file: read(file).shape, files))
    return time.perf_counter() - start
