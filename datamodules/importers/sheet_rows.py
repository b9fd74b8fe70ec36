"""The user's sheet, with a row for each image or for each study, joined to the images."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datamodules.cohort.tables import FACT_PARSERS
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.images.views import view_cell
from datamodules.importers.body_parts import OTHER_PART
from datamodules.importers.draft import SKIP, Draft, ImageFile
from datamodules.importers.lookup import ImageLookup, ambiguity
from datamodules.storage.cells import Parser, parse_cells, posix_path
from datamodules.storage.sheets import read_sheet

_KEYS = ("path", "study_uid", "accession", "study")
_ALIASES = {
    **dict.fromkeys(["file", "filename", "filepath", "image", "imagepath"], "path"),
    **dict.fromkeys(["studyuid", "studyinstanceuid"], "study_uid"),
    **dict.fromkeys(["accessionnumber", "accessionno"], "accession"),
    "studyid": "study",
    "patientid": "patient",
    "laterality": "side",
    "viewposition": "view",
    "fracture": "fractured",
}
_TEXTS = ("study_uid", "accession", "study", "patient")
_PARSERS: dict[str, Parser] = {
    **dict.fromkeys(_TEXTS, str),
    "view": lambda cell: cell.lower() if cell.lower() in ("", SKIP) else view_cell(cell),
    **FACT_PARSERS,
}


class Sheet(NamedTuple):
    name: str
    rows: dict[int, dict[str, Any]]
    per_image: bool
    has_labels: bool  # then it also says what belongs in the cohort


def load_sheet(path: Path, errors: list[str], labels: bool = True) -> Sheet | None:
    """Without `labels`, only the columns that pair images are read."""
    try:
        cells = read_sheet(path, [_KEYS, ("fractured", "view", "patient", "side")], _ALIASES)
    except InputError as error:
        errors.append(str(error))
        return None
    if not labels:
        cells = cells[[name for name in cells if name in ("path", "view", "side", *_TEXTS)]]
    if cells.empty and "fractured" in cells:
        errors.append(f"{path.name} has no rows. Add one for each study or image.")
    per_image = "path" in cells
    parsers = _PARSERS | ({"path": posix_path} if per_image else {})
    rows = parse_cells(cells, path.name, parsers, errors).to_dict("index")
    return Sheet(path.name, rows, per_image, "fractured" in cells)


def join_image_rows(sheet: Sheet, draft: Draft) -> set[ImageFile]:
    """Return the images that have a row."""
    lookup, row_of = ImageLookup(draft.files), dict[ImageFile, int]()
    for number, row in sheet.rows.items():
        if row["path"] is None:
            continue
        where, found = f"{sheet.name} row {number}", lookup.find(row["path"])
        if not found:
            draft.errors.append(
                f"{where}: {row['path']} is not among the images. Correct it, or remove the row."
            )
        elif len(found) > 1:
            draft.errors.append(f"{where}: {ambiguity(row['path'], found)}")
        elif _is_first_row(found[0], number, row_of, sheet, draft.errors):
            _apply_to_image(row, found[0], where, draft.errors)
    return set(row_of)


def join_study_rows(sheet: Sheet, draft: Draft) -> set[ImageFile]:
    """Join on study UID, accession number or study name, and side. Return the images joined."""
    by_key: dict[tuple[str, str], list[ImageFile]] = defaultdict(list)
    for image in draft.files:
        keys = [
            ("study_uid", image.study_uid),
            ("accession", image.accession),
            ("study", image.visit),
        ]
        keys += [("study", image.named_after)] if image.named_after != image.visit else []
        for column, key in keys:
            by_key[column, key.casefold()].append(image)

    row_of: dict[ImageFile, int] = {}
    for number, row in sheet.rows.items():
        keys = [(column, row[column].casefold()) for column in _KEYS[1:] if row[column]]
        found = next((by_key[key] for key in keys if key in by_key), [])
        found = [image for image in found if not image.left_out] or found
        sides = {image.side for image in found} - {""}
        if row["side"] and sides:
            found = [image for image in found if image.side == row["side"]]
        where = f"{sheet.name} row {number}"
        if not found:
            named = " ".join(filter(None, [*(row[column] for column in _KEYS[1:]), row["side"]]))
            draft.unused.append((f"{where} ({named})", "a row that matches no image"))
        elif len(sides) > 1 and not row["side"]:
            draft.unused.append((where, "a row with no side, for a visit with both wrists"))
        elif len({image.tagged_patient for image in found} - {""}) > 1:
            draft.errors.append(f"{where}: it matches several patients. Give its study_uid.")
        else:
            for image in found:
                if _is_first_row(image, number, row_of, sheet, draft.errors):
                    _apply_to_study(row, image)
    return set(row_of)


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
    image.facts |= {name: cell for name, cell in row.items() if name not in {"path", *_PARSERS}}


def _apply_to_image(row: dict[str, Any], image: ImageFile, where: str, errors: list[str]) -> None:
    other_uid = "" if row["study_uid"] == image.study_uid else row["study_uid"]
    image.visit = row["accession"] or other_uid or image.visit or row["patient"]
    _apply_to_study(row, image)
    image.view = row["view"] or image.view
    image.study_is_stated |= bool(row["study"])
    if row["view"] and image.left_out.startswith(OTHER_PART):
        image.left_out, image.undecided = "", False
    corners = [row[column] for column in UPRIGHT_COLUMNS]
    if None not in corners:
        image.bone = np.array(corners)
    elif set(corners) != {None}:
        errors.append(f"{where}: the bone box is incomplete. Give four numbers, or none.")
