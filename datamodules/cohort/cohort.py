"""A checked cohort, split for one fold."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.cohort.checks import bone_errors, fracture_errors, study_errors
from datamodules.cohort.folds import Part, assign_folds, assign_parts, split_faults
from datamodules.cohort.tables import IMAGES, read_fractures, read_images
from datamodules.errors import CohortError, InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, canonical
from datamodules.images.radiograph import fingerprint
from datamodules.images.store import PictureStore, map_in_threads

SYNTHETIC_COLUMN = "synthetic"


@dataclass(frozen=True)
class Cohort:
    """Both tables are sorted, so nothing downstream depends on the files' row order."""

    images: pd.DataFrame
    fractures: pd.DataFrame
    parts: pd.Series  # a Part for each row of `images`; missing for a copy of a test patient
    sizes: pd.DataFrame  # width and height, by path
    fingerprints: dict[str, str]  # by path
    pictures: PictureStore
    content_hash: str
    unlabelled: int  # studies that were left out, because `fractured` is empty

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC_COLUMN in self.images and bool(
            (self.images[SYNTHETIC_COLUMN] == "1").any()
        )

    def split(self, fold: int) -> "Cohort":
        if faults := list(split_faults(self.images, fold, self.fingerprints)):
            raise CohortError(self.pictures.root, faults)
        return replace(self, parts=assign_parts(self.images, fold, self.fingerprints))

    def part(self, part: Part) -> pd.DataFrame:
        return self.images[self.parts == part]

    def known(self) -> pd.DataFrame:
        """The rows that a model may learn from, or be tuned on."""
        return self.images[self.parts.isin([Part.TRAIN, Part.VALIDATION])]

    def fracture_boxes(self, path: str) -> np.ndarray:
        return self.fractures.loc[self.fractures.path == path, ROTATED_COLUMNS].to_numpy()


def load_cohort(root: Path, fold: int | None) -> Cohort:
    """Read and check every table and picture. One CohortError lists all that is wrong.

    Without a fold, all of it is for testing.
    """
    faults: list[str] = []
    try:
        images = read_images(root, faults)
        if images.empty:
            raise InputError(f"{IMAGES} has no rows. Add one for each radiograph.")
    except InputError as error:
        raise CohortError(root, [str(error)]) from None
    fractures = read_fractures(root, faults)
    images, unlabelled = _labelled_studies(images, fractures)
    if images.empty:
        raise CohortError(root, [*faults, f"{IMAGES}: no study has a label. Fill in fractured."])
    pictures = PictureStore(root)
    files = _inspect_pictures(images, pictures, faults)
    fingerprints = files.fingerprint.to_dict()
    sizes = files[["width", "height"]].astype(float)

    faults += study_errors(images)
    faults += bone_errors(images, sizes)
    faults += fracture_errors(fractures, images, sizes)
    if fold is not None:
        faults += split_faults(images, fold, fingerprints)
    if faults:
        raise CohortError(root, faults)

    images = images.sort_values(["study", "view"], ignore_index=True)
    images = images.assign(fold=assign_folds(images)).astype({"fold": int, "fractured": int})
    fractures[ROTATED_COLUMNS] = canonical(fractures[ROTATED_COLUMNS].to_numpy())
    fractures = fractures.drop_duplicates().sort_values(list(fractures), ignore_index=True)
    # In capitals, which none of the user's columns is.
    content_hash = _hash_tables(images.assign(SHA256=images.path.map(files.sha256)), fractures)
    parts = pd.Series(Part.TEST.value, images.index)
    whole = Cohort(
        images, fractures, parts, sizes, fingerprints, pictures, content_hash, unlabelled
    )
    return whole if fold is None else whole.split(fold)


def _labelled_studies(images: pd.DataFrame, fractures: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The studies with a label or a box, and the number of the others."""
    labelled = images.fractured.notna() | images.path.isin(fractures.path)
    kept = images.study.isin(images.study[labelled])
    return images[kept], images.study[~kept].nunique()


def _inspect_pictures(
    images: pd.DataFrame, pictures: PictureStore, faults: list[str]
) -> pd.DataFrame:
    """The size, fingerprint and file hash of each readable picture, by path."""

    def inspect(path: str) -> tuple | InputError:
        try:
            pixels = pictures[path]
        except InputError as error:
            return error
        file_hash = hashlib.sha256((pictures.root / path).read_bytes()).hexdigest()
        return (*pixels.shape, fingerprint(pixels), file_hash)

    paths = images.path.dropna().drop_duplicates()
    outcomes = map_in_threads(inspect, list(paths), "Reading pictures")
    readable = {}
    for (row, path), outcome in zip(paths.items(), outcomes, strict=True):
        if isinstance(outcome, InputError):
            faults.append(f"{IMAGES} row {row}: {outcome}")
        else:
            readable[path] = outcome
    index = pd.Index(list(readable), dtype=object)
    return pd.DataFrame(
        list(readable.values()), index, ["height", "width", "fingerprint", "sha256"]
    )


def _hash_tables(*tables: pd.DataFrame) -> str:
    texts = [
        table[sorted(table)].to_csv(index=False, float_format="%.4f", lineterminator="\n")
        for table in tables
    ]
    return hashlib.sha256("".join(texts).encode()).hexdigest()
