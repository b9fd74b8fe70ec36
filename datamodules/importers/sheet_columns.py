"""Reading the user's sheet: its columns and values, under our names or as a setting maps them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.cohort.spellings import text_key
from datamodules.cohort.tables import FACT_PARSERS
from datamodules.errors import InputError
from datamodules.images.views import view_cell
from datamodules.importers.draft import SKIP
from datamodules.storage.cells import Parser, identifier, parse_cells, posix_path
from datamodules.storage.sheets import MissingColumnError, Required, column_key, read_sheet

IDENTIFIERS = ("study_uid", "accession", "study", "patient")
EXPLANATIONS = ["description", "reason"]  # in undecided.csv, for the user to read
_FACTS = ("fractured", "view", "side")
_ALIASES = {
    **dict.fromkeys(["file", "filename", "filepath", "image", "imagepath", "imagename"], "path"),
    **dict.fromkeys(["studyuid", "studyinstanceuid"], "study_uid"),
    **dict.fromkeys(["accessionnumber", "accessionno"], "accession"),
    "studyid": "study",
    "patientid": "patient",
    "laterality": "side",
    "viewposition": "view",
    "fracture": "fractured",
}


def view_or_skip(cell: str) -> str:
    return cell.lower() if cell.lower() in ("", SKIP) else view_cell(cell)


PARSERS: dict[str, Parser] = {
    **dict.fromkeys(IDENTIFIERS, identifier),
    "view": view_or_skip,
    **FACT_PARSERS,
}


class Wording(NamedTuple):
    """From the sheet's own words to ours. A column that maps to nothing is not read."""

    columns: Mapping[str, str] = {}
    values: Mapping[str, str] = {}


class Sheet(NamedTuple):
    name: str
    rows: dict[int, dict[str, Any]]
    per_image: bool
    has_labels: bool  # then it also says what belongs in the cohort


def parse_pairs(setting: str, text: str | None) -> dict[str, str]:
    """From "MRI diagnosis=fractured; Hand=side"."""
    pairs = [pair.rpartition("=") for pair in (text or "").split(";") if pair.strip()]
    if not all(theirs.strip() for theirs, _, _ in pairs):
        raise InputError(f"{setting}={text} is not of the form {setting}='A=B; C=D'.")
    return {theirs.strip(): ours.strip() for theirs, _, ours in pairs}


def load_sheet(
    path: Path, errors: list[str], labels: bool = True, wording: Wording | None = None
) -> Sheet | None:
    """Without `labels`, only the columns that pair images are read."""
    try:
        cells = _read_cells(path, wording or Wording(), labels)
        parsers = PARSERS | _translating((wording or Wording()).values)
    except InputError as error:
        errors.append(str(error))
        return None
    if {"path", "view", *EXPLANATIONS} <= set(cells):
        cells = cells.drop(columns=EXPLANATIONS)
    if not labels:
        cells = cells[[name for name in cells if name in ("path", "view", "side", *IDENTIFIERS)]]
    if cells.empty and "fractured" in cells:
        errors.append(f"{path.name} has no rows. Add one for each study or image.")
    per_image = "path" in cells
    if per_image:
        parsers["path"] = posix_path
    rows = parse_cells(cells, path.name, parsers, errors).to_dict("index")
    return Sheet(path.name, rows, per_image, "fractured" in cells)


def _read_cells(path: Path, wording: Wording, labels: bool) -> pd.DataFrame:
    mapped = {
        column_key(theirs): _ALIASES.get(column_key(ours), re.sub(r"\s+", "_", ours.lower()))
        for theirs, ours in wording.columns.items()
    }
    # A column that the user chose comes before one that has such a name by itself.
    chosen = set(mapped.values()) - {""}
    aliases = {key: name for key, name in _ALIASES.items() if name not in chosen}
    aliases |= {column_key(name): "" for name in chosen} | mapped
    required: Required = [("path", *IDENTIFIERS), *sorted(chosen)]
    if labels:
        required = [*required, (*_FACTS, "patient")]
    try:
        return read_sheet(path, required, aliases)
    except MissingColumnError as error:
        given = f"columns= names {', '.join(wording.columns)}: check the spelling."
        hint = "Map your own names with columns='MRI diagnosis=fractured; Exam=accession'."
        raise InputError(f"{error} {given if chosen else hint}") from None


def _translating(values: Mapping[str, str]) -> dict[str, Parser]:
    """A value is mapped in the column that its meaning fits: 1=L under side, but not fractured."""
    meanings: dict[str, dict[str, Any]] = {column: {} for column in _FACTS}
    for theirs, ours in values.items():
        for column in _FACTS:
            with suppress(ValueError):
                meanings[column][text_key(theirs)] = PARSERS[column](ours)
        if not any(text_key(theirs) in meanings[column] for column in _FACTS):
            raise InputError(f"values=: {ours!r} is not 1, 0, a side, a view or empty. Correct it.")

    def parser(column: str) -> Parser:
        def parse(cell: str) -> Any:
            if text_key(cell) in meanings[column]:
                return meanings[column][text_key(cell)]
            try:
                return PARSERS[column](cell)
            except ValueError as error:
                raise ValueError(f"{error}; `prepare` maps other words with values=") from None

        return parse

    return {column: parser(column) for column in _FACTS}
