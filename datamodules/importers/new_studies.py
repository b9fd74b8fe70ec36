"""Unlabelled files to the studies that a model is asked about. No pixels are kept."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from datamodules.cohort.tables import IMAGES
from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.parallel import map_in_threads
from datamodules.importers.draft import SKIP, Draft, ImageFile, grouped_by
from datamodules.importers.folder import join_sheets
from datamodules.importers.pairing import pair_studies
from datamodules.importers.scan import add_preview, read_tags, scan_folder
from datamodules.importers.sheet_columns import load_sheet
from datamodules.importers.visits import name_visits


@dataclass
class NewStudy:
    name: str
    side: str = ""
    pictures: dict[View, ImageFile] = field(default_factory=dict)
    others: list[ImageFile] = field(default_factory=list)  # each says why it is left out
    fault: str = ""  # why it cannot be assessed, as far as that shows without decoding


@dataclass
class Intake:
    studies: list[NewStudy]
    passed_over: list[tuple[str, str]] = field(default_factory=list)  # files of no study, and why
    notes: list[str] = field(default_factory=list)


def pair_folder(folder: Path, sheet: Path | None, out: Path) -> Intake:
    """As `prepare` pairs. Without a sheet, a cohort's own table serves as one."""
    if not folder.is_dir():
        raise InputError(f"input={folder} is no folder. For one study, pass ap=FILE la=FILE.")
    if sheet is None and (folder / IMAGES).is_file():
        sheet = folder / IMAGES
    faults: list[str] = []
    loaded = [rows for rows in [sheet and load_sheet(sheet, faults, labels=False)] if rows]
    if faults:
        raise InputError("\n  ".join([f"{sheet} cannot be used:", *faults]))

    draft = Draft()
    scan_folder(folder, lambda file: file.is_relative_to(out), draft, read_tags)
    if not draft.files:
        raise InputError(f"{folder} holds no radiograph. Check input=.")
    name_visits(draft.files)
    join_sheets(loaded, draft)
    _tell_repeats_from_copies(draft.files)
    pair_studies(draft)

    used = [picture for picture in draft.files if picture.view != SKIP]
    skipped = [(picture.name, picture.left_out) for picture in draft.files if picture.view == SKIP]
    return Intake(
        [_study(name, group) for name, group in sorted(grouped_by("study", used))],
        [*skipped, *((name, f"one of the {kind}") for name, kind in draft.skipped.items())],
        [*dict.fromkeys(draft.errors), *(f"{item}: {why}" for item, why in draft.unused)],
    )


def single_study(ap: Path | None, la: Path | None, side: str) -> Intake:
    """The user's word on the views stands. Tags that contradict it are a fault."""
    given = {view: file for view, file in ((View.AP, ap), (View.LA, la)) if file is not None}
    pictures = {view: read_tags(file, str(file)) for view, file in given.items()}
    if missing := [file for file in given.values() if not file.is_file()]:
        raise InputError(f"{missing[0]} is no file. Correct ap= or la=.")
    first = next(iter(pictures.values()))
    study = NewStudy(first.file.stem, side or _one_side(list(pictures.values())), pictures)
    study.fault = _fault(list(pictures.values()))
    for view, picture in pictures.items():
        if picture.study_uid and picture.view not in ("", view):
            study.fault = f"{picture.name} is given as {view}, but tagged as {picture.view}"
    return Intake([study])


def _tell_repeats_from_copies(pictures: list[ImageFile]) -> None:
    """Pairing needs the pixels only where a visit has a view twice."""
    rivals = defaultdict(list)
    for picture in pictures:
        if picture.visit and not picture.error:
            rivals[picture.visit, picture.side, picture.view].append(picture)
    repeated = [picture for group in rivals.values() if len(group) > 1 for picture in group]
    map_in_threads(add_preview, repeated, "Comparing repeats")


def _study(name: str, group: list[ImageFile]) -> NewStudy:
    kept = {View(picture.view): picture for picture in group if not picture.left_out}
    others = [picture for picture in group if picture.left_out]
    needed = [*kept.values(), *(p for p in others if not kept or p.view not in kept)]
    fault = _fault(needed)
    if not kept and not fault:
        fault = "; ".join(dict.fromkeys(picture.left_out for picture in others))
    return NewStudy(name, _one_side(group), dict(sorted(kept.items())), others, fault)


def _fault(pictures: list[ImageFile]) -> str:
    if unreadable := [picture.error for picture in pictures if picture.error]:
        return " ".join(unreadable)
    if len({picture.tagged_patient for picture in pictures} - {""}) > 1:
        return "its pictures are of different patients"
    if len({picture.side for picture in pictures} - {""}) > 1:
        return "its pictures are of different wrists"
    return ""


def _one_side(pictures: list[ImageFile]) -> str:
    return max(picture.side for picture in pictures)
