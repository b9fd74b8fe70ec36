"""The user's sheet, with a row for each picture or for each study, joined to the pictures."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datamodules.cohort.tables import FACT_PARSERS
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.importers.clues import VIEW_WORDS
from datamodules.importers.draft import SKIP, Draft, Picture
from datamodules.importers.lookup import PictureLookup, ambiguity
from datamodules.storage.cells import Parser, one_of, parse_cells, posix_path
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
    "view": one_of({**VIEW_WORDS, SKIP: SKIP, "": ""}, "AP, LA, oblique or skip"),
    **FACT_PARSERS,
}


class Sheet(NamedTuple):
    name: str
    rows: dict[int, dict[str, Any]]
    per_picture: bool
    has_labels: bool  # then it also says what belongs in the cohort


def load_sheet(path: Path, faults: list[str], labels: bool = True) -> Sheet | None:
    """Without `labels`, only the columns that pair pictures are read."""
    try:
        cells = read_sheet(path, [_KEYS, ("fractured", "view", "patient", "side")], _ALIASES)
    except InputError as error:
        faults.append(str(error))
        return None
    if not labels:
        cells = cells[[name for name in cells if name in ("path", "view", "side", *_TEXTS)]]
    if cells.empty and "fractured" in cells:
        faults.append(f"{path.name} has no rows. Add one for each study or picture.")
    per_picture = "path" in cells
    parsers = _PARSERS | ({"path": posix_path} if per_picture else {})
    rows = parse_cells(cells, path.name, parsers, faults).to_dict("index")
    return Sheet(path.name, rows, per_picture, "fractured" in cells)


def join_picture_rows(sheet: Sheet, draft: Draft) -> set[Picture]:
    """Return the pictures that have a row."""
    lookup, row_of = PictureLookup(draft.pictures), dict[Picture, int]()
    for number, row in sheet.rows.items():
        if row["path"] is None:
            continue
        where, found = f"{sheet.name} row {number}", lookup.find(row["path"])
        if not found:
            draft.faults.append(
                f"{where}: {row['path']} is not among the pictures. Correct it, or remove the row."
            )
        elif len(found) > 1:
            draft.faults.append(f"{where}: {ambiguity(row['path'], found)}")
        elif _is_first_row(found[0], number, row_of, sheet, draft.faults):
            _apply_to_picture(row, found[0], where, draft.faults)
    return set(row_of)


def join_study_rows(sheet: Sheet, draft: Draft) -> set[Picture]:
    """Join on study UID, accession number or study name, and side. Return the pictures joined."""
    by_key: dict[tuple[str, str], list[Picture]] = defaultdict(list)
    for p in draft.pictures:
        keys = [("study_uid", p.study_uid), ("accession", p.accession), ("study", p.visit)]
        for column, key in keys:
            by_key[column, key.casefold()].append(p)

    row_of: dict[Picture, int] = {}
    for number, row in sheet.rows.items():
        keys = [(column, row[column].casefold()) for column in _KEYS[1:] if row[column]]
        found = next((by_key[key] for key in keys if key in by_key), [])
        sides = {picture.side for picture in found} - {""}
        if row["side"] and sides:
            found = [picture for picture in found if picture.side == row["side"]]
        where = f"{sheet.name} row {number}"
        if not found:
            named = " ".join(filter(None, [*(row[column] for column in _KEYS[1:]), row["side"]]))
            draft.unused.append((f"{where} ({named})", "a row that matches no picture"))
        elif len(sides) > 1 and not row["side"]:
            draft.unused.append((where, "a row with no side, for a visit with both wrists"))
        elif len({picture.patient for picture in found} - {""}) > 1:
            draft.faults.append(f"{where}: it matches several patients. Give its study_uid.")
        else:
            for picture in found:
                if _is_first_row(picture, number, row_of, sheet, draft.faults):
                    _apply_to_study(row, picture)
    return set(row_of)


def _is_first_row(
    picture: Picture, number: int, row_of: dict[Picture, int], sheet: Sheet, faults: list[str]
) -> bool:
    first = row_of.setdefault(picture, number)
    if sheet.rows[first] != sheet.rows[number]:
        faults.append(
            f"{sheet.name} rows {first}, {number}: both describe {picture.name}, and differ. "
            "Keep one. If they are the two wrists, give the pictures their sides."
        )
    return first == number


def _apply_to_study(row: dict[str, Any], picture: Picture) -> None:
    """Empty cells leave what is known."""
    picture.visit = row["study"] or picture.visit
    picture.patient = row["patient"] or picture.patient
    picture.side = row["side"] or picture.side
    if row["fractured"] is not None:
        picture.fractured = row["fractured"]
    if row["fold"] is not None:
        picture.facts["fold"] = row["fold"]
    picture.facts |= {name: cell for name, cell in row.items() if name not in {"path", *_PARSERS}}


def _apply_to_picture(row: dict[str, Any], picture: Picture, where: str, faults: list[str]) -> None:
    other_uid = "" if row["study_uid"] == picture.study_uid else row["study_uid"]
    picture.visit = row["accession"] or other_uid or picture.visit or row["patient"]
    _apply_to_study(row, picture)
    picture.view = row["view"] or picture.view
    corners = [row[column] for column in UPRIGHT_COLUMNS]
    if None not in corners:
        picture.bone = np.array(corners)
    elif set(corners) != {None}:
        faults.append(f"{where}: the bone box is incomplete. Give four numbers, or none.")
