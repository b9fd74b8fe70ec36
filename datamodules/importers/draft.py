"""A cohort in the making."""

from collections import defaultdict
from collections.abc import ItemsView
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS

OBLIQUE, SKIP = "oblique", "skip"  # views that no cohort holds


@dataclass(eq=False)
class Picture:
    """A file, and what is known of it so far. Text that is not known is empty."""

    file: Path
    name: str  # its path below the folder of pictures
    fault: str = ""  # why it cannot be read
    size: tuple[int, int] = (0, 0)  # width and height
    fingerprint: str = ""
    thumbnail: bytes = b""  # JPEG

    view: str = ""
    side: str = ""
    visit: str = ""  # a visit has a study for each wrist
    study: str = ""
    patient: str = ""
    stated_patient: str = ""  # by its tags or the sheet, before pairing fills one in
    accession: str = ""
    study_uid: str = ""
    own_visit: str = ""  # by its name or tags, before any sheet
    taken: tuple[str, int] = ("", 0)  # time and instance number

    fractured: int | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # the sheet's further columns
    labelled: bool = False  # somebody looked for fractures in it
    bone: np.ndarray | None = None  # x1, y1, x2, y2
    fractures: list[np.ndarray] = field(default_factory=list)  # each cx, cy, w, h, angle

    left_out: str = ""  # why it is not in the cohort
    undecided: bool = False  # the user can bring it in

    def in_bone(self, box: np.ndarray) -> bool:
        """Whether the rotated box's centre lies in the bone, as far as that is known."""
        return self.bone is None or all((self.bone[:2] <= box[:2]) & (box[:2] <= self.bone[2:]))


def grouped_by(attribute: str, pictures: list[Picture]) -> ItemsView[str, list[Picture]]:
    groups = defaultdict(list)
    for picture in pictures:
        groups[getattr(picture, attribute)].append(picture)
    return groups.items()


@dataclass
class Draft:
    pictures: list[Picture] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unused: list[tuple[str, str]] = field(default_factory=list)  # rows and labels, each with why
    skipped: dict[str, str] = field(default_factory=dict)  # the kinds of files that are no pictures
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> list[Picture]:
        return sorted((p for p in self.pictures if not p.left_out), key=lambda p: (p.study, p.view))

    def images(self) -> pd.DataFrame:
        """The rows of images.csv, with each picture's name as its path."""
        columns = ["study", "patient", "view", "path", "fractured", *UPRIGHT_COLUMNS, "side"]
        rows = []
        for p in self.kept:
            bone = [np.nan] * 4 if p.bone is None else p.bone.round(3)
            cells = [p.study, p.patient, p.view, p.name, p.fractured, *bone, p.side]
            rows.append(dict(zip(columns, cells, strict=True)) | p.facts)
        images = pd.DataFrame(rows, columns=None if rows else columns)
        images = images.astype({name: "Int64" for name in ("fractured", "fold") if name in images})
        return images if images.side.any() else images.drop(columns="side")

    def fractures(self) -> pd.DataFrame:
        rows = [(p.name, *box) for p in self.kept for box in p.fractures]
        return pd.DataFrame(rows, columns=["path", *ROTATED_COLUMNS])

    def left_out(self) -> pd.DataFrame:
        rows = [(p.name, p.left_out) for p in self.pictures if p.left_out]
        return pd.DataFrame([*rows, *self.unused], columns=["item", "reason"])
