"""Make a cohort: `python -m experiments.prepare images=DIR labels=PATH format=NAME out=DIR`."""

import shlex
from pathlib import Path

from omegaconf import DictConfig

from datamodules.errors import CohortError, InputError
from datamodules.geometry.excerpts import Excerpt
from datamodules.images.image import Image, View
from datamodules.importers import writer
from datamodules.importers.classes import Classes
from datamodules.importers.draft import Draft
from datamodules.importers.findings import review
from datamodules.importers.folder import import_folder
from datamodules.importers.formats import FORMATS
from datamodules.importers.fracatlas import import_fracatlas
from datamodules.importers.grazpedwri import import_grazpedwri
from datamodules.importers.labelling import write_for_labelling
from datamodules.importers.sheet_columns import Wording, parse_pairs
from datamodules.storage.outputs import check_files, output_files
from datamodules.storage.records import record_name
from experiments.cli import run_command
from experiments.reporting.cohort_page import summary_lines, write_cohort_page

FRACATLAS, GRAZPEDWRI = "fracatlas", "grazpedwri"
COMMAND, LABELLING = "prepare", "labelling"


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
    if config.labelling is not None:
        with output_files(Path(config.labelling), LABELLING, config.overwrite) as scratch:
            count = write_for_labelling(draft.kept, scratch)
        print(
            f"Images for labelling: {count}, in {config.labelling}. Their names and files hold no "
            "identifiers, but text that is burned into the pixels stays."
        )


def _import(config: DictConfig, images: Path, out: Path, name: str) -> Draft:
    if (config.labels is not None or config.format is not None) and name not in FORMATS:
        raise InputError(f"format= must be one of {', '.join([*FORMATS, FRACATLAS, GRAZPEDWRI])}.")
    if config.format is not None and config.labels is None:
        raise InputError(f"format={name} needs labels=, the file or folder that the tool wrote.")
    replaced, answers = {out / file for file in writer.REPLACED}, out / writer.UNDECIDED
    sheets = {}
    if config.sheet is not None:
        columns, values = (parse_pairs(key, config[key]) for key in ("columns", "values"))
        sheets[Path(config.sheet).resolve()] = Wording(columns, values)
    elif config["columns"] or config["values"]:
        raise InputError("columns= and values= need sheet=, the table that they describe.")
    if replaced & set(sheets):
        raise InputError(f"sheet={config.sheet} would be replaced. Choose another out=.")
    if answers.exists():
        sheets.setdefault(answers, Wording())
    if config.finder not in ("builtin", "none"):
        raise InputError(f"finder={config.finder} is neither builtin nor none.")
    if config.labelling is not None and Path(config.labelling).resolve() == images:
        raise InputError("labelling= must be another folder than images=.")

    def is_ours(file: Path) -> bool:
        for_labelling = file.parent != images and (file.parent / record_name(LABELLING)).exists()
        return for_labelling or file in replaced or file == answers

    return import_folder(
        images,
        sheets=sheets,
        labels=None if config.labels is None else (Path(config.labels), name),
        classes=_classes(config),
        view_rules=parse_pairs("views", config.views),
        find_view=_sure_view if config.finder == "builtin" else None,
        is_ours=is_ours,
    )


def _classes(config: DictConfig) -> Classes:
    def names(kind: str) -> list[str]:
        return list(filter(None, (config[f"{kind}_classes"] or "").strip("[]").split(",")))

    kinds = {kind: names(kind) for kind in ("bone", "fracture", "healthy", "ignore")}
    return Classes(**kinds, unmarked_is_healthy=config.unmarked_is_healthy)


def _sure_view(image: Image) -> View | None:
    """The view of the image's wrists, if the finder is sure of each, and they agree."""
    from lightning_modules.finder import builtin_finder  # most exports never need it

    wrists = builtin_finder().find(Excerpt.whole(image).pixels)
    views = {wrist.view if wrist.view_is_sure else None for wrist in wrists}
    return views.pop() if len(views) == 1 else None


if __name__ == "__main__":
    run_command(prepare)
