"""A cohort's images. With a cache folder, each file is decoded and searched once."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.geometry.excerpts import Excerpt, WristFinder, cut_excerpts
from datamodules.geometry.mapping import Affine, cut_out
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import Image, View
from datamodules.images.radiograph import fingerprint, read_image
from datamodules.storage.cache import Entry, cached
from datamodules.storage.versioned import package_version

_OVERVIEW_PIXELS = 512


class FileFacts(NamedTuple):
    height: int
    width: int
    fingerprint: str
    sha256: str


@dataclass(frozen=True)
class ImageStore:
    """Paths are as in images.csv."""

    root: Path
    cache: Path | None = None
    finder: WristFinder | None = None

    def __getitem__(self, path: str) -> Image:
        """Decoded anew, at full size."""
        return read_image(self.root / path)

    def searched_by(self, finder: WristFinder | None) -> "ImageStore":
        return replace(self, finder=finder)

    def facts(self, path: str) -> FileFacts:
        """Where that takes decoding, the cache gets the image's excerpts too."""
        decoded = cache(partial(self.__getitem__, path))

        def inspect() -> Entry:
            if self.cache is not None:
                self._excerpts(path, decoded)
            return self._inspect(path, decoded())

        return FileFacts(*cached(self.cache, self._key(path), inspect, arrays=False)[0])

    def excerpts(self, path: str) -> list[Excerpt]:
        wrists, arrays = self._excerpts(path, partial(self.__getitem__, path))
        return [
            Excerpt(
                arrays[f"pixels{number}"],
                Affine(arrays[f"to_image{number}"]),
                wrist and Wrist(**{**wrist, "view": View(wrist["view"])}),
            )
            for number, wrist in enumerate(wrists)
        ]

    def overview(self, path: str) -> tuple[np.ndarray, Affine]:
        """The whole image, small, and the mapping onto it."""
        _, arrays = cached(self.cache, self._key(path), lambda: self._inspect(path, self[path]))
        return arrays["pixels"], Affine(arrays["to_image"]).inverse

    def close_up(self, path: str, box: np.ndarray) -> tuple[np.ndarray, Affine]:
        """Sharp pixels around the centre of the upright `box`, and the mapping onto them."""
        for excerpt in self.excerpts(path) if self.cache else []:
            onto = excerpt.to_image.inverse
            centre = onto.points((box[:2] + box[2:]) / 2)
            if (centre >= 0).all() and (centre <= excerpt.pixels.shape[::-1]).all():
                return excerpt.pixels, onto
        return self[path].pixels, Affine()

    def _inspect(self, path: str, image: Image) -> Entry:
        height, width = image.pixels.shape
        sha256 = hashlib.sha256((self.root / path).read_bytes()).hexdigest()
        zoom = min(_OVERVIEW_PIXELS / max(height, width), 1)
        pixels, to_image = cut_out(image.pixels, np.array([0, 0, width, height]), zoom)
        facts = FileFacts(height, width, fingerprint(image.pixels), sha256)
        return facts, {"pixels": pixels, "to_image": to_image.matrix}

    def _excerpts(self, path: str, decoded: Callable[[], Image]) -> Entry:
        def search() -> Entry:
            excerpts, arrays = cut_excerpts(decoded(), self.finder), {}
            for number, excerpt in enumerate(excerpts):
                arrays[f"pixels{number}"] = excerpt.pixels
                arrays[f"to_image{number}"] = excerpt.to_image.matrix
            return [excerpt.wrist and asdict(excerpt.wrist) for excerpt in excerpts], arrays

        return cached(self.cache, [*self._key(path), finder_digest(self.finder)], search)

    def _key(self, path: str) -> list:
        """The change time tells an edit that kept the size and the modification time."""
        file = self.root / path
        try:
            stat = file.stat()
        except (OSError, ValueError):
            return []  # decoding will say what is wrong
        times = stat.st_mtime_ns, stat.st_ctime_ns
        return [package_version(), str(file.resolve()), stat.st_size, *times]


def finder_digest(finder: WristFinder | None) -> str:
    return "none" if finder is None else _digest(finder.graph)


@cache
def _digest(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()
