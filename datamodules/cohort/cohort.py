"""A checked cohort, split for one fold."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.cohort.checks import bone_errors, fracture_errors, study_errors
from datamodules.cohort.folds import Part, assign_folds, assign_parts, split_errors
from datamodules.cohort.tables import IMAGES, read_fractures, read_images
from datamodules.errors import CohortError, InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, canonical
from datamodules.geometry.excerpts import WristFinder
from datamodules.images.parallel import map_in_threads
from datamodules.images.store import FileFacts, ImageStore
from datamodules.storage.cache import CacheError

SYNTHETIC_COLUMN = "synthetic"


@dataclass(frozen=True)
class Cohort:
    """Both tables are sorted, so nothing downstream depends on the files' row order."""

    images: pd.DataFrame
    fractures: pd.DataFrame
    parts: pd.Series  # a Part for each row of `images`; missing for a copy of a test patient
    sizes: pd.DataFrame  # width and height, by path
    fingerprints: dict[str, str]  # by path
    digests: dict[str, str]  # of the files, by path
    store: ImageStore
    content_hash: str
    unlabelled: int  # studies that were left out, because `fractured` is empty

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC_COLUMN in self.images and bool(
            (self.images[SYNTHETIC_COLUMN] == "1").any()
        )

    def part(self, part: Part) -> pd.DataFrame:
        return self.images[self.parts == part]

    def known(self) -> pd.DataFrame:
        """The rows that a model may learn from, or be tuned on."""
        return self.images[self.parts.isin([Part.TRAIN, Part.VALIDATION])]

    def fracture_boxes(self, path: str) -> np.ndarray:
        return self.fractures.loc[self.fractures.path == path, ROTATED_COLUMNS].to_numpy()


def load_cohort(
    root: Path, fold: int | None, cache: Path | None = None, finder: WristFinder | None = None
) -> Cohort:
    """Read and check every table and image. One CohortError lists all that is wrong.

    Without a fold, all of it is for testing. Images that the `cache` knows are not decoded.
    """
    errors: list[str] = []
    try:
        images = read_images(root, errors)
        if images.empty:
            raise InputError(f"{IMAGES} has no rows. Add one for each radiograph.")
    except InputError as error:
        raise CohortError(root, [str(error)]) from None
    fractures = read_fractures(root, errors)
    images, unlabelled = _labelled_studies(images, fractures)
    if images.empty:
        raise CohortError(root, [*errors, f"{IMAGES}: no study has a label. Fill in fractured."])
    store = ImageStore(root, cache, finder)
    files = _inspect_images(images, store, errors)
    fingerprints = files.fingerprint.to_dict()
    sizes = files[["width", "height"]].astype(float)

    errors += study_errors(images)
    errors += bone_errors(images, sizes)
    errors += fracture_errors(fractures, images, sizes)
    if fold is not None:
        errors += split_errors(images, fold, fingerprints)
    if errors:
        raise CohortError(root, errors)

    images = images.sort_values(["study", "view", "path"], ignore_index=True)
    images = images.assign(fold=assign_folds(images)).astype({"fold": int, "fractured": int})
    fractures[ROTATED_COLUMNS] = canonical(fractures[ROTATED_COLUMNS].to_numpy())
    fractures = fractures.drop_duplicates().sort_values(list(fractures), ignore_index=True)
    # In capitals, which none of the user's columns is.
    content_hash = _hash_tables(images.assign(SHA256=images.path.map(files.sha256)), fractures)
    parts = pd.Series(Part.TEST.value, images.index)
    whole = Cohort(
        images,
        fractures,
        parts,
        sizes,
        fingerprints,
        files.sha256.to_dict(),
        store,
        content_hash,
        unlabelled,
    )
    return whole if fold is None else replace(whole, parts=assign_parts(images, fold, fingerprints))


def _labelled_studies(images: pd.DataFrame, fractures: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The studies with a label or a box, and the number of the others."""
    labelled = images.fractured.notna() | images.path.isin(fractures.path)
    kept = images.study.isin(images.study[labelled])
    return images[kept], images.study[~kept].nunique()


def _inspect_images(images: pd.DataFrame, store: ImageStore, errors: list[str]) -> pd.DataFrame:
    """The size, fingerprint and file hash of each readable image, by path."""

    def inspect(path: str) -> FileFacts | InputError:
        try:
            return store.facts(path)
        except CacheError:
            raise
        except InputError as error:
            return error

    paths = images.path.dropna().drop_duplicates()
    outcomes = map_in_threads(inspect, list(paths), "Reading images")
    readable = {}
    for (row, path), outcome in zip(paths.items(), outcomes, strict=True):
        if isinstance(outcome, InputError):
            errors.append(f"{IMAGES} row {row}: {outcome}")
        else:
            readable[path] = outcome
    index = pd.Index(list(readable), dtype=object)
    return pd.DataFrame(list(readable.values()), index, list(FileFacts._fields))


def _hash_tables(*tables: pd.DataFrame) -> str:
    texts = [
        table[sorted(table)].to_csv(index=False, float_format="%.4f", lineterminator="\n")
        for table in tables
    ]
    return hashlib.sha256("".join(texts).encode()).hexdigest()
