"""A hospital's folder of pictures, with its sheet and labels, to a draft of a cohort."""

from collections.abc import Collection
from pathlib import Path

from datamodules.importers.draft import SKIP, Draft, Picture
from datamodules.importers.labels import Classes, attach_labels, box_faults, read_annotations
from datamodules.importers.pairing import name_visits, pair_studies, share_sides
from datamodules.importers.scan import inspect_picture, scan_folder
from datamodules.importers.sheet_rows import Sheet, join_picture_rows, join_study_rows, load_sheet


def import_folder(
    images: Path,
    *,
    sheets: list[Path],
    labels: tuple[Path, str] | None,
    classes: Classes,
    ours: Collection[Path] = (),
) -> Draft:
    """`labels` is a path and its format. A later sheet's cells come before an earlier one's."""
    draft = Draft()
    loaded = [sheet for path in sheets if (sheet := load_sheet(path, draft.faults))]
    annotations = read_annotations(*labels, draft.faults) if labels else []
    scan_folder(images, ours.__contains__, draft, inspect_picture)
    name_visits(draft.pictures)
    join_sheets(loaded, draft)

    for picture in draft.pictures:
        if picture.left_out or picture.view == SKIP:
            continue
        faults = [f"{picture.file} {fault}" for fault in box_faults(picture)]
        draft.faults += [picture.fault] if picture.fault else faults
    attach_labels(annotations, classes, draft)
    pair_studies(draft)
    if not draft.pictures:
        draft.faults.append(f"{images} holds no radiograph. Check images=.")
    return draft


def join_sheets(sheets: list[Sheet], draft: Draft) -> None:
    # Rows for pictures first: they can give the sides that rows for studies are joined on.
    for sheet in sorted(sheets, key=lambda sheet: not sheet.per_picture):
        if not sheet.per_picture:
            share_sides(draft.pictures)
        joined = (join_picture_rows if sheet.per_picture else join_study_rows)(sheet, draft)
        if sheet.has_labels:
            _leave_out_others(joined, sheet, draft)
    share_sides(draft.pictures)


def _leave_out_others(joined: set[Picture], sheet: Sheet, draft: Draft) -> None:
    listed = {picture.own_visit for picture in joined}
    for p in set(draft.pictures) - joined:
        p.left_out = "not in the sheet"
        may_belong = not p.visit or (p.own_visit in listed and not p.side)
        p.undecided = may_belong and not sheet.per_picture and p.view != SKIP
