"""Writing a draft as a cohort folder, without losing what the user edited there."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from datamodules.cohort.tables import FRACTURES, IMAGES
from datamodules.errors import InputError
from datamodules.importers.draft import Draft, ImageFile
from datamodules.importers.lookup import ImageLookup
from datamodules.storage.sheets import read_sheet, write_sheet
from datamodules.storage.versioned import read_versioned_json, write_versioned_json

FORMAT_VERSION = 1
UNDECIDED, LEFT_OUT, CHECK, RECORD = "undecided.csv", "left_out.csv", "check.html", "prepared.json"
REPLACED = (IMAGES, FRACTURES, LEFT_OUT, CHECK, RECORD)


def refuse_edited(out: Path) -> None:
    """Only files that are still as they were prepared may be replaced unasked."""
    record = out / RECORD
    hashes = (
        read_versioned_json(record, FORMAT_VERSION)[1].get("sha256", {}) if record.exists() else {}
    )
    if edited := [name for name, now in _hashes(out).items() if hashes.get(name) != now]:
        raise InputError(
            f"{out / edited[0]} was edited, or not written by this command. "
            "Choose another out=, or pass overwrite=true to replace it."
        )


@contextmanager
def cohort_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `out` if all goes well. Others there stay."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial", dir=out) as name:
            scratch = Path(name)
            yield scratch
            write_versioned_json(scratch / RECORD, {"sha256": _hashes(scratch)}, FORMAT_VERSION)
            for file in [file for file in scratch.rglob("*") if file.is_file()]:
                target = out / file.relative_to(scratch)
                target.parent.mkdir(exist_ok=True)
                file.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write in {out} ({error.strerror}). Choose another out=."
        ) from None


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
    lookup = ImageLookup(draft.files)
    asked = {image for path in answers.path for image in lookup.find(path)}
    if new := [image for image in draft.files if image.undecided and image not in asked]:
        write_sheet(pd.concat([answers, undecided_table(new)], ignore_index=True), target)


def undecided_table(images: list[ImageFile]) -> pd.DataFrame:
    """Cells start empty: a spreadsheet would turn 00123 into 123."""
    paths = {"path": [f"./{image.name}" for image in images]}
    return pd.DataFrame(paths, columns=["path", "view", "side", "study", "patient"])


def _hashes(folder: Path) -> dict[str, str]:
    files = [folder / name for name in REPLACED if name != RECORD]
    return {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in files if f.is_file()}
