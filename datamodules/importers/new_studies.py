"""Unlabelled files to the studies that a model is asked about. No pixels are kept."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from datamodules.cohort.tables import IMAGES
from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import dicom_header
from datamodules.images.study_checks import check_tags
from datamodules.importers.draft import SKIP, Draft, ImageFile, grouped_by
from datamodules.importers.folder import join_sheets
from datamodules.importers.pairing import pair_studies
from datamodules.importers.scan import add_preview, read_tags, scan_folder
from datamodules.importers.sheet_columns import load_sheet
from datamodules.importers.visits import name_visits


@dataclass
class NewStudy:
    name: str
    side: str
    files: list[ImageFile]  # for the model
    left_out: list[ImageFile] = field(default_factory=list)  # each says why
    contradiction: str = ""  # as far as one shows without decoding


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
    errors: list[str] = []
    rows = None if sheet is None else load_sheet(sheet, errors, labels=False)
    if errors:
        raise InputError("\n  ".join([f"{sheet} cannot be used:", *errors]))

    draft = Draft()
    scan_folder(folder, lambda file: file.is_relative_to(out), draft, read_tags)
    if not draft.files:
        raise InputError(f"{folder} holds no radiograph. Check input=.")
    name_visits(draft.files)
    join_sheets([] if rows is None else [rows], draft)
    _tell_repeats_from_copies(draft.files)
    pair_studies(draft, need_views=False)

    wanted = [image for image in draft.files if image.view != SKIP]
    skipped = [(image.name, image.left_out) for image in draft.files if image.view == SKIP]
    return Intake(
        [_study(name, group, draft) for name, group in sorted(grouped_by("study", wanted))],
        [*skipped, *((name, f"one of the {kind}") for name, kind in draft.skipped.items())],
        [*dict.fromkeys(draft.errors), *(f"{item}: {why}" for item, why in draft.unused)],
    )


def single_study(ap: Path | None, la: Path | None, side: str) -> Intake:
    """The user's word on the views stands, unless the tags contradict it."""
    given = {view: file for view, file in ((View.AP, ap), (View.LA, la)) if file is not None}
    files = []
    for view, file in given.items():
        if not file.is_file():
            raise InputError(f"{file} is no file. Correct ap= or la=.")
        image = read_tags(file, file.name)
        image.name, image.view, image.tagged_side = str(file), view.value, image.side
        files.append(image)
    study = NewStudy(files[0].file.stem, side, files)
    if not any(image.error for image in files):
        headers = [dicom_header(image.file) for image in files]
        try:
            check_tags(headers, list(given), [image.name for image in files])
        except InputError as error:
            study.contradiction = str(error)
    return Intake([study])


def _tell_repeats_from_copies(images: list[ImageFile]) -> None:
    """Pairing needs the pixels only where a visit may have a view twice."""
    rivals = []
    for visit, group in grouped_by("visit", [image for image in images if not image.error]):
        views = Counter(image.view for image in group)
        if visit and len(group) > 1:
            rivals += [image for image in group if views[image.view] > 1 or "" in views]

    def fingerprint(image: ImageFile) -> None:
        add_preview(image).thumbnail = b""

    map_in_threads(fingerprint, rivals, "Comparing repeats")


def _study(name: str, group: list[ImageFile], draft: Draft) -> NewStudy:
    group = sorted(group, key=lambda image: (not image.view, image.view, image.name))
    kept = [image for image in group if not image.left_out]
    return NewStudy(
        name,
        max((image.side for image in kept), default=""),
        kept,
        [image for image in group if image.left_out],
        " ".join(draft.study_errors.get(name, [])),
    )
