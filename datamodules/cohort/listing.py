"""A cohort's rows, joined with the wrists in their images."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from datamodules.cohort.studies import SearchedImage
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.images.parallel import read_ahead
from datamodules.images.store import ImageStore

_WITHIN = 0.6  # wrist sizes from a wrist's centre to that of its bone
_BONES_FOR_SIZE = 30


class ListedStudy(NamedTuple):
    name: str
    side: str  # L, R, or empty where it is not known
    paths: list[str]
    images: list[SearchedImage]


def list_studies(images: pd.DataFrame, store: ImageStore, labelled: bool) -> Iterator[ListedStudy]:
    """A few at a time. With `labelled`, an image's bone box picks its wrist, and goes with it."""
    stand_in = _StandIn(images, store)

    def search(row: Any) -> SearchedImage:
        excerpts, bone = store.excerpts(row.path), labelled_bone(row)
        if labelled and bone is not None:
            excerpts = [(excerpt_of(bone, excerpts) or stand_in(row.path, bone)).labelled(bone)]
        return SearchedImage(View(row.view), excerpts)

    def load(study: tuple[str, pd.DataFrame]) -> ListedStudy:
        name, rows = study
        side = next((side for side in rows.get("side", []) if side in ("L", "R")), "")
        return ListedStudy(name, side, list(rows.path), list(map(search, _rows(rows))))

    return read_ahead(load, images.groupby("study", sort=False))


def labelled_bone(row: Any) -> np.ndarray | None:
    bone = np.array([getattr(row, column) for column in UPRIGHT_COLUMNS], float)
    return None if np.isnan(bone).any() else bone


def excerpt_of(bone: np.ndarray, excerpts: Sequence[Excerpt]) -> Excerpt | None:
    """The one whose wrist the bone lies in. The bone is in the image's pixels."""

    def distance(excerpt: Excerpt) -> float:
        if excerpt.wrist is None:
            return 0
        centre = excerpt.to_image.inverse.points((bone[:2] + bone[2:]) / 2)
        return float(np.linalg.norm(centre - excerpt.wrist.centre)) / excerpt.wrist.size

    return min((e for e in excerpts if distance(e) <= _WITHIN), key=distance, default=None)


def bone_share(excerpt: Excerpt) -> float:
    """The labelled bone's longer side, in wrist sizes."""
    assert excerpt.labelled_bone is not None and excerpt.wrist is not None
    return float((excerpt.labelled_bone[2:] - excerpt.labelled_bone[:2]).max()) / excerpt.wrist.size


def _rows(images: pd.DataFrame) -> Iterator[Any]:
    return images[["view", "path", *UPRIGHT_COLUMNS]].itertuples()


class _StandIn:
    """For a labelled bone that the finder missed: a wrist of the usual size, as it lies."""

    def __init__(self, images: pd.DataFrame, store: ImageStore) -> None:
        self.images, self.store = images, store
        self.usual_share: float | None = None

    def __call__(self, path: str, bone: np.ndarray) -> Excerpt:
        if self.usual_share is None:
            self.usual_share = self._usual_share()
        whole = Excerpt.whole(self.store[path])
        low, high = whole.to_image.inverse.upright_boxes(bone).reshape(2, 2)
        x, y = (low + high) / 2
        return whole.around(Wrist(x, y, 90, float((high - low).max()) / self.usual_share))

    def _usual_share(self) -> float:
        shares = []
        for row in _rows(self.images.dropna(subset=UPRIGHT_COLUMNS).head(_BONES_FOR_SIZE)):
            bone = labelled_bone(row)
            if bone is not None and (excerpt := excerpt_of(bone, self.store.excerpts(row.path))):
                shares.append(bone_share(excerpt.labelled(bone)))
        return float(np.median(shares)) if shares else 1
