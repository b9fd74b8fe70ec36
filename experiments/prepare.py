"""Make a cohort: `python -m experiments.prepare images=DIR labels=PATH format=NAME out=DIR`."""

import shlex
from pathlib import Path

from omegaconf import DictConfig

from datamodules.errors import CohortError, InputError
from datamodules.importers import writer
from datamodules.importers.draft import Draft
from datamodules.importers.findings import review
from datamodules.importers.folder import import_folder
from datamodules.importers.formats import FORMATS
from datamodules.importers.fracatlas import import_fracatlas
from datamodules.importers.grazpedwri import import_grazpedwri
from datamodules.importers.labels import Classes
from datamodules.storage.outputs import check_files, output_files
from experiments.cli import run_command
from experiments.reporting.cohort_page import summary_lines, write_cohort_page

COMMAND = "prepare"
FRACATLAS, GRAZPEDWRI = "fracatlas", "grazpedwri"


def prepare(config: DictConfig) -> None:
    if config.images is None or config.out is None:
        raise InputError("Give images=, the folder of images, and out=, the cohort to write.")
    images, out, name = Path(config.images).resolve(), Path(config.out), str(config.format).lower()
    check_files(out, COMMAND, writer.REPLACED, config.overwrite)
    if name == FRACATLAS:
        draft = import_fracatlas(images)
    elif name == GRAZPEDWRI:
        draft = import_grazpedwri(images, config.target)
    else:
        draft = _import(config, images, out.resolve(), name)
    if draft.errors:
        raise CohortError(Path(config.images), list(dict.fromkeys(draft.errors)))

    found = review(draft)
    with output_files(out, COMMAND, config.overwrite, merged=[writer.UNDECIDED]) as scratch:
        writer.write_tables(draft, out, scratch, copy_images=name == FRACATLAS)
        write_cohort_page(draft, found, scratch / writer.CHECK)
    print(*summary_lines(draft), *found.notes, sep="\n")
    if found.obstacles:
        print("Not ready for training:", *found.obstacles, sep="\n  ")
    else:
        print(f"Train with: python -m experiments.run {shlex.quote(f'data={out}')}")
    print(f"Check the boxes: {out / writer.CHECK}")


def _import(config: DictConfig, images: Path, out: Path, name: str) -> Draft:
    if (config.labels is not None or config.format is not None) and name not in FORMATS:
        raise InputError(f"format= must be one of {', '.join([*FORMATS, FRACATLAS, GRAZPEDWRI])}.")
    if config.format is not None and config.labels is None:
        raise InputError(f"format={name} needs labels=, the file or folder that the tool wrote.")
    replaced, answers = {out / file for file in writer.REPLACED}, out / writer.UNDECIDED
    sheets = [] if config.sheet is None else [Path(config.sheet).resolve()]
    if replaced & set(sheets):
        raise InputError(f"sheet={config.sheet} would be replaced. Choose another out=.")
    sheets += [answers] if answers.exists() and answers not in sheets else []
    classes = (config[f"{kind}_classes"] or "" for kind in ("bone", "fracture", "ignore"))
    return import_folder(
        images,
        sheets=sheets,
        labels=None if config.labels is None else (Path(config.labels), name),
        classes=Classes(*(list(filter(None, text.strip("[]").split(","))) for text in classes)),
        ours={*replaced, answers},
    )


if __name__ == "__main__":
    run_command(prepare)
