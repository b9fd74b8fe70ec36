"""The FracAtlas images that the built-in model learns from, with their outlines and wrists.

The list leaves out `wrist-pairs`, near copies of it, and hand images with a neighbouring number.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.wrist import Wrist
from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import decode_radiograph, fingerprint
from datamodules.importers.fracatlas import OUTLINES
from datamodules.importers.labels import read_annotations
from datamodules.importers.shapes import smallest_box
from datamodules.loaders.fracture_patches import OutlinedImage
from datamodules.loaders.wrists import read_wrists

LIST = Path(__file__).with_name("fracatlas_pretraining.csv")
_LONG_SIDE = 908  # larger images are shrunk to it, which is still finer than a crop
_BLOCK = 20  # neighbouring numbers often show one patient


def pretraining_names() -> list[str]:
    return LIST.read_text(encoding="utf-8").split()[1:]


def is_held_out(name: str) -> bool:
    """A quarter of the list, on which to choose a recipe."""
    return int(Path(name).stem.removeprefix("IMG")) // _BLOCK % 4 == 0


def read_pretraining(folder: Path, names: list[str]) -> list[OutlinedImage]:
    """`folder` is the unpacked download."""
    paths = {path.name: path for path in sorted(folder.glob("images/*/*.jpg"))}
    missing = [name for name in names if name not in paths]
    if not (folder / OUTLINES).is_file():
        missing.insert(0, OUTLINES)
    if missing:
        raise InputError(f"{folder} lacks {missing[0]}. Give images=, all of FracAtlas, unpacked.")
    fractures, wrists = _read_fractures(folder / OUTLINES), read_wrists()
    return map_in_threads(
        lambda name: _read_image(paths[name], fractures.get(name, []), wrists.get(name, [])),
        names,
        "Reading images",
    )


def _read_fractures(file: Path) -> dict[str, list[np.ndarray]]:
    errors: list[str] = []
    annotations = read_annotations(file, "coco", errors)
    if errors:
        raise InputError(errors[0])
    return {
        Path(found.image).name: [
            smallest_box(shape.points) for shape in found.shapes if shape.points is not None
        ]
        for _, found in annotations
    }


def _read_image(path: Path, fractures: list[np.ndarray], wrists: list[Wrist]) -> OutlinedImage:
    pixels = decode_radiograph(path)
    zoom = min(_LONG_SIDE / max(pixels.shape), 1)
    small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return OutlinedImage(
        path.name,
        (small // 256).astype(np.uint8),
        np.reshape(fractures, (-1, 5)) * [zoom, zoom, zoom, zoom, 1],
        [replace(w, x=w.x * zoom, y=w.y * zoom, size=w.size * zoom) for w in wrists],
        fingerprint(pixels),
    )
