"""A hospital's folder of images, with its sheet and labels, to a draft of a cohort."""

from collections.abc import Callable, Mapping
from pathlib import Path

from datamodules.importers.classes import Classes
from datamodules.importers.draft import SKIP, Draft, ImageFile
from datamodules.importers.labels import attach_labels, read_annotations
from datamodules.importers.marks import box_errors
from datamodules.importers.pairing import pair_studies
from datamodules.importers.scan import inspect_image, scan_folder
from datamodules.importers.sheet_columns import Sheet, Wording, load_sheet
from datamodules.importers.sheet_rows import join_image_rows, join_study_rows
from datamodules.importers.view_rules import FindView, apply_view_rules, find_missing_views
from datamodules.importers.visits import name_visits, share_sides


def import_folder(
    images: Path,
    *,
    sheets: Mapping[Path, Wording],
    labels: tuple[Path, str] | None,
    classes: Classes,
    view_rules: Mapping[str, str],
    find_view: FindView | None,
    is_ours: Callable[[Path], bool],
) -> Draft:
    """`labels` is a path and its format. A later sheet's cells come before an earlier one's."""
    draft = Draft()
    loaded = [load_sheet(path, draft.errors, wording=wording) for path, wording in sheets.items()]
    annotations = read_annotations(*labels, draft.errors) if labels else []
    scan_folder(images, is_ours, draft, inspect_image)
    name_visits(draft.files)
    apply_view_rules(view_rules, draft)
    join_sheets([sheet for sheet in loaded if sheet], draft)

    for image in draft.files:
        if image.left_out or image.view == SKIP:
            continue
        errors = [f"{image.file} {error}" for error in box_errors(image)]
        draft.errors += [image.error] if image.error else errors
    attach_labels(annotations, classes, draft)
    if find_view and not draft.errors:
        find_missing_views(draft, find_view)
    pair_studies(draft)
    draft.errors += [error for errors in draft.study_errors.values() for error in errors]
    if not draft.files:
        draft.errors.append(f"{images} holds no radiograph. Check images=.")
    return draft


def join_sheets(sheets: list[Sheet], draft: Draft) -> None:
    # Rows for images first: they can give the sides that rows for studies are joined on.
    for sheet in sorted(sheets, key=lambda sheet: not sheet.per_image):
        if not sheet.per_image:
            share_sides(draft.files)
        joined = (join_image_rows if sheet.per_image else join_study_rows)(sheet, draft)
        if sheet.has_labels:
            _leave_out_others(joined, sheet, draft)
    share_sides(draft.files)


def _leave_out_others(joined: set[ImageFile], sheet: Sheet, draft: Draft) -> None:
    listed = {image.own_visit for image in joined}
    for image in set(draft.files) - joined:
        if image.left_out and image.own_visit in listed:
            continue
        image.left_out = "not in the sheet"
        may_belong = not image.visit or (image.own_visit in listed and not image.side)
        image.undecided = may_belong and not sheet.per_image and image.view != SKIP
