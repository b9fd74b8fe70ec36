"""The user's sheet, with a row for each image or for each study, joined to the images."""

from typing import Any

import numpy as np

from datamodules.cohort.spellings import identifier_key
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.importers.draft import Draft, ImageFile, known
from datamodules.importers.lookup import ImageLookup, ambiguity
from datamodules.importers.sheet_columns import IDENTIFIERS, PARSERS, Sheet
from datamodules.importers.study_keys import StudyLookup


def join_image_rows(sheet: Sheet, draft: Draft) -> set[ImageFile]:
    """Return the images that have a row."""
    paths = [row["path"] for row in sheet.rows.values() if row["path"]]
    lookup, row_of = ImageLookup(draft.files, paths), dict[ImageFile, int]()
    for number, row in sheet.rows.items():
        if row["path"] is None:
            continue
        where, found = f"{sheet.name} row {number}", lookup.find(row["path"])
        if not found:
            draft.errors.append(
                f"{where}: {row['path']} is not among the images. Correct it, or remove the row."
            )
        elif len({image.original_name for image in found}) > 1:
            draft.errors.append(f"{where}: {ambiguity(row['path'], found)}")
        else:  # one image, or Roboflow's copies of it
            for image in found:
                if _is_first_row(image, number, row_of, sheet, draft.errors):
                    _apply_to_image(row, image, where, draft.errors)
    _note_blanks(row_of, sheet)
    return set(row_of)


def join_study_rows(sheet: Sheet, draft: Draft) -> set[ImageFile]:
    """Join on the study's identifiers and its side. Return the images joined."""
    lookup, row_of = StudyLookup(draft.files), dict[ImageFile, int]()
    matches = {number: lookup.find(row) for number, row in sheet.rows.items()}
    sides = {n: known(i.side for i in found if not i.left_out) for n, found in matches.items()}
    for number, row in sheet.rows.items():
        where, found = f"{sheet.name} row {number}", matches[number]
        if row["side"] and sides[number]:
            found = [image for image in found if image.side == row["side"]]
        usable = [image for image in found if not image.left_out]
        if not found:
            named = " ".join(filter(None, [*(row[column] for column in IDENTIFIERS), row["side"]]))
            draft.unused.append((f"{where} ({named})", "a row that matches no image"))
        elif len(sides[number]) > 1 and not row["side"]:
            draft.unused.append((where, "a row with no side, for a visit with both wrists"))
        elif ambiguous := _too_many(usable, row):
            draft.errors.append(f"{where}: it matches {ambiguous}.")
        else:
            for image in found:
                if _is_first_row(image, number, row_of, sheet, draft.errors):
                    _apply_to_study(row, image)
                    _give_visit(row, image, found)
    _note_blanks(row_of, sheet)
    return set(row_of)


def _give_visit(row: dict[str, Any], image: ImageFile, found: list[ImageFile]) -> None:
    """For an image that was joined by its folder or its name alone."""
    if not image.visit:
        stated = row["accession"] or row["study_uid"]
        image.visit = max(known(other.visit for other in found), default=stated or row["patient"])
        image.visit_is_patient = not stated


def _too_many(found: list[ImageFile], row: dict[str, Any]) -> str:
    """What a row matches that is not one study, with the remedy."""
    if len(known(identifier_key(image.tagged_patient) for image in found)) > 1:
        return "several patients. Give its study_uid"
    if row["study_uid"] or row["accession"]:
        return ""
    # Anonymisers may give each file of a study a UID of its own; the dates are checked later.
    visits = known(i.visit for i in found if not (row["study"] and i.study_uid))
    if len(visits) > 1:
        first, second, *_ = sorted(visits)
        return f"several visits, such as {first} and {second}. Name one, under study or accession"
    return ""


def _note_blanks(row_of: dict[ImageFile, int], sheet: Sheet) -> None:
    names_patients = any(row["patient"] for row in sheet.rows.values())
    for image, number in row_of.items() if sheet.has_labels else ():
        image.label_is_blank = image.fractured is None
        if names_patients and not image.sheet_patient:
            image.row_without_patient = f"{sheet.name} row {number}"


def _is_first_row(
    image: ImageFile, number: int, row_of: dict[ImageFile, int], sheet: Sheet, errors: list[str]
) -> bool:
    first = row_of.setdefault(image, number)
    if sheet.rows[first] != sheet.rows[number]:
        errors.append(
            f"{sheet.name} rows {first}, {number}: both describe {image.name}, and differ. "
            "Keep one. If they are the two wrists, give the images their sides."
        )
    return first == number


def _apply_to_study(row: dict[str, Any], image: ImageFile) -> None:
    """Empty cells leave what is known."""
    image.visit = row["study"] or image.visit
    image.sheet_patient = row["patient"] or image.sheet_patient
    image.side = row["side"] or image.side
    if row["fractured"] is not None:
        image.fractured = row["fractured"]
    if row["fold"] is not None:
        image.facts["fold"] = row["fold"]
    image.facts |= {name: cell for name, cell in row.items() if name not in {"path", *PARSERS}}


def _apply_to_image(row: dict[str, Any], image: ImageFile, where: str, errors: list[str]) -> None:
    other_uid = "" if row["study_uid"] == image.study_uid else row["study_uid"]
    image.visit = row["accession"] or other_uid or image.visit
    if not (image.visit or row["study"]) and row["patient"]:
        image.visit, image.visit_is_patient = row["patient"], True
    _apply_to_study(row, image)
    image.state_view(row["view"])
    image.study_is_stated |= bool(row["study"])
    corners = [row[column] for column in UPRIGHT_COLUMNS]
    if None not in corners:
        image.bone = np.array(corners)
    elif set(corners) != {None}:
        errors.append(f"{where}: the bone box is incomplete. Give four numbers, or none.")
