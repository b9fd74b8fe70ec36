"""A cohort in the making."""

from collections import defaultdict
from collections.abc import ItemsView, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.cohort.tables import VIEW_SOURCE
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.images.clues import Tagged

SKIP = "skip"  # in place of a view: do not use the image
OTHER_PART = "another body part"


@dataclass(eq=False)
class ImageFile:
    """A file, and what is known of it so far. Text that is not known is empty."""

    file: Path
    name: str  # its path below the folder of images
    error: str = ""  # why it cannot be read
    size: tuple[int, int] = (0, 0)  # width and height
    fingerprint: str = ""
    thumbnail: bytes = b""  # JPEG

    original_name: str = ""  # before a tool renamed it, and without its file type
    tags: Tagged = field(default_factory=Tagged)
    tagged_patient: str = ""
    tagged_side: str = ""
    tagged_view: str = ""
    body_part: str = ""
    accession: str = ""
    study_uid: str = ""
    date: str = ""
    own_visit: str = ""  # by its name or tags, before any sheet
    named_after: str = ""  # the 00123 of 00123_AP0 and 00123_AP1, where no tag names the visit
    sheet_patient: str = ""
    row_without_patient: str = ""  # its row, where other rows name their patient
    label_is_blank: bool = False  # the sheet says that its diagnosis is not known
    visit_is_patient: bool = False  # nothing but its patient says which study it is of
    study_is_stated: bool = False  # by its own row in a sheet

    view: str = ""
    views_disagree: bool = False
    view_is_found: bool = False  # by the wrist finder
    side: str = ""
    visit: str = ""  # a visit has a study for each wrist
    study: str = ""
    patient: str = ""

    fractured: int | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # the sheet's further columns
    labelled: bool = False  # somebody looked for fractures in it
    shows_fracture: bool = False  # by a box, a tag or an attribute
    proposed: bool = False  # its boxes are a model's
    bone: np.ndarray | None = None  # x1, y1, x2, y2
    fractures: list[np.ndarray] = field(default_factory=list)  # each cx, cy, w, h, angle

    left_out: str = ""  # why it is not in the cohort: a fixed phrase, then any detail after a colon
    undecided: bool = False  # the user can bring it in

    def state_view(self, view: str) -> None:
        """The user's word, which also overrules a tag that names another body part."""
        self.view = view or self.view
        if view and self.left_out.startswith(OTHER_PART):
            self.left_out, self.undecided = "", False

    def leave_undecided(self, reason: str) -> None:
        self.left_out, self.undecided = reason, True

    def in_bone(self, box: np.ndarray) -> bool:
        """Whether the rotated box's centre lies in the bone, as far as that is known."""
        return self.bone is None or all((self.bone[:2] <= box[:2]) & (box[:2] <= self.bone[2:]))


def grouped_by(attribute: str, images: list[ImageFile]) -> ItemsView[str, list[ImageFile]]:
    groups = defaultdict(list)
    for image in images:
        groups[getattr(image, attribute)].append(image)
    return groups.items()


def known(values: Iterable[str]) -> set[str]:
    return set(values) - {""}


@dataclass
class Draft:
    files: list[ImageFile] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    study_errors: dict[str, list[str]] = field(default_factory=dict)  # contradictions, by study
    unused: list[tuple[str, str]] = field(default_factory=list)  # sheet rows, each with why
    unused_labels: list[tuple[str, str]] = field(default_factory=list)
    stray_findings: list[str] = field(default_factory=list)  # visits of labels with no image
    skipped: dict[str, str] = field(default_factory=dict)  # the kinds of files that are no images
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> list[ImageFile]:
        kept = (image for image in self.files if not image.left_out)
        return sorted(kept, key=lambda image: (image.study, image.view, image.name))

    def images(self) -> pd.DataFrame:
        """The rows of images.csv, with each image's name as its path."""
        columns = ["study", "patient", "view", "path", "fractured", *UPRIGHT_COLUMNS, "side"]
        rows = []
        for image in self.kept:
            bone = [np.nan] * 4 if image.bone is None else image.bone.round(3)
            cells = [
                image.study,
                image.patient,
                image.view,
                image.name,
                image.fractured,
                *bone,
                image.side,
            ]
            rows.append(dict(zip(columns, cells, strict=True)) | image.facts)
        images = pd.DataFrame(rows, columns=None if rows else columns)
        images = images.astype({name: "Int64" for name in ("fractured", "fold") if name in images})
        if any(image.view_is_found for image in self.files):
            sources = ["finder" if image.view_is_found else "stated" for image in self.kept]
            images[VIEW_SOURCE] = sources
        return images if images.side.any() else images.drop(columns="side")

    def fractures(self) -> pd.DataFrame:
        rows = [(image.name, *box) for image in self.kept for box in image.fractures]
        return pd.DataFrame(rows, columns=["path", *ROTATED_COLUMNS])

    def left_out(self) -> pd.DataFrame:
        rows = [(image.name, image.left_out) for image in self.files if image.left_out]
        kinds = {"image": rows, "row": self.unused, "label": self.unused_labels}
        items = [(*item, kind) for kind, listed in kinds.items() for item in listed]
        return pd.DataFrame(items, columns=["item", "reason", "kind"])
