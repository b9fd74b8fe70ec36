"""Writing a draft as a cohort folder."""

import os
import shutil
from pathlib import Path

import pandas as pd

from datamodules.cohort.tables import FRACTURES, IMAGES
from datamodules.importers.draft import Draft, ImageFile
from datamodules.importers.lookup import ImageLookup
from datamodules.importers.sheet_columns import EXPLANATIONS
from datamodules.storage.sheets import read_sheet, write_sheet

UNDECIDED, LEFT_OUT, CHECK = "undecided.csv", "left_out.csv", "check.html"
REPLACED = (IMAGES, FRACTURES, LEFT_OUT, CHECK)


def write_tables(draft: Draft, out: Path, scratch: Path, copy_images: bool) -> None:
    """Paths lead from `out` to the images where they are, unless those are copied."""
    paths, home = {}, out.resolve()
    for image in draft.kept:
        paths[image.name] = Path(os.path.relpath(image.file, home)).as_posix()
        if copy_images:
            paths[image.name] = image.name
            (scratch / image.name).parent.mkdir(exist_ok=True)
            shutil.copyfile(image.file, scratch / image.name)
    for name, table in [(IMAGES, draft.images()), (FRACTURES, draft.fractures())]:
        write_sheet(table.assign(path=table.path.map(paths)), scratch / name)
    write_sheet(draft.left_out(), scratch / LEFT_OUT)
    _ask_about_undecided(draft, out / UNDECIDED, scratch / UNDECIDED)


def _ask_about_undecided(draft: Draft, existing: Path, target: Path) -> None:
    """Add to the user's answers."""
    answers = read_sheet(existing, ["path"]) if existing.exists() else undecided_table([])
    lookup = ImageLookup(draft.files, list(answers.path))
    asked = {image for path in answers.path for image in lookup.find(path)}
    if new := [image for image in draft.files if image.undecided and image not in asked]:
        write_sheet(pd.concat([answers, undecided_table(new)], ignore_index=True), target)


def undecided_table(images: list[ImageFile]) -> pd.DataFrame:
    """Cells start empty: a spreadsheet would turn 00123 into 123."""
    rows = [(f"./{i.name}", "", "", "", "", i.tags.description, i.left_out) for i in images]
    return pd.DataFrame(rows, columns=["path", "view", "side", "study", "patient", *EXPLANATIONS])
