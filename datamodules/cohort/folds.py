"""Stratified, patient-disjoint folds and the inner validation split.

They follow from patient names and labels alone. scikit-learn's splitters also depend on its
version, which would move patients between folds at an upgrade.
"""

import hashlib
from collections.abc import Iterator, Mapping
from enum import StrEnum

import numpy as np
import pandas as pd

from datamodules.cohort.tables import IMAGES

FOLD_COUNT = 5
VALIDATION_PARTS = 5


class Part(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


def assign_folds(images: pd.DataFrame) -> pd.Series:
    """Each row's fold: the cohort's own where it has them."""
    return images.fold if images.fold.notna().any() else _split(images, FOLD_COUNT, salt="folds")


def assign_parts(images: pd.DataFrame, fold: int, fingerprints: Mapping[str, str]) -> pd.Series:
    """Each row's part when `fold` is held out. The held-out rows' labels play no role.

    A patient with a copy of a held-out image, by each path's fingerprint, is in no part.
    """
    held_out, prints = assign_folds(images) == fold, images.path.map(fingerprints)
    copies = prints.isin(prints[held_out].dropna())
    others = images[~held_out]
    # The last pile fills last, so a class with few patients stays in training.
    validating = _split(others, VALIDATION_PARTS, salt=f"validation {fold}") == VALIDATION_PARTS - 1
    parts = validating.map({True: Part.VALIDATION.value, False: Part.TRAIN.value}).astype(object)
    parts = parts.mask(others.patient.isin(images.patient[copies]))
    return parts.reindex(images.index, fill_value=Part.TEST.value)


def inner_folds(images: pd.DataFrame, count: int) -> pd.Series:
    """Each row's fold in a cross-validation within `images`."""
    return _split(images, count, salt="inner")


def split_errors(images: pd.DataFrame, fold: int, fingerprints: Mapping[str, str]) -> Iterator[str]:
    images = images.dropna(subset=["study", "patient", "fractured"])
    folds = sorted(assign_folds(images).dropna().astype(int).unique())
    if fold not in folds:
        yield f"{IMAGES}: fold {fold} does not exist. Choose from {', '.join(map(str, folds))}."
    training = images[assign_parts(images, fold, fingerprints) == Part.TRAIN]
    for label, name in enumerate(["healthy", "fractured"]):
        if label not in set(training.fractured):
            yield (
                f"{IMAGES}: the training set of fold {fold} has no {name} study. "
                "Training needs both classes: add studies, or change the folds. "
                "Patients with a copy of a test image do not count."
            )


def _split(images: pd.DataFrame, piles: int, salt: str) -> pd.Series:
    """Give each patient, largest first, to the pile with the fewest studies of their class."""
    patients = images.groupby("patient").agg(label=("fractured", "max"), size=("study", "nunique"))
    patients["lot"] = [
        hashlib.sha256(f"{salt} {name}".encode()).hexdigest() for name in patients.index
    ]
    patients = patients.sort_values(["label", "size", "lot"], ascending=False)
    studies = np.zeros((2, piles), int)
    pile_of = {}
    for patient, label, size, _ in patients.itertuples():
        pile = int(np.lexsort((studies.sum(axis=0), studies[int(label)]))[0])
        studies[int(label), pile] += size
        pile_of[patient] = pile
    return images.patient.map(pile_of)
