"""Where a fold stands: finished, begun or not begun."""

import json
import secrets
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.phantom import write_phantom_cohort
from datamodules.storage.outputs import check_output
from experiments.results.folder import METRICS, FoldResult, read_result
from experiments.results.identity import CONTENTS, differences, essential
from experiments.training.inputs import finder_of, identified
from experiments.training.settings import RunSettings
from lightning_modules.stage1.spec import LocalizerKind

COMMAND = "run"


def load_fold(settings: RunSettings) -> tuple[RunSettings, Cohort]:
    """With the settings that hold for it: a cohort without any bone box takes `localizer=wrist`."""
    cache = settings.out / "cache"
    cohort = load_cohort(cohort_folder(settings), settings.fold, cache, finder_of(settings))
    if (
        settings.stage1
        and settings.finder != "none"
        and cohort.images[UPRIGHT_COLUMNS].dropna().empty
    ):
        settings = replace(settings, localizer=LocalizerKind.WRIST, stage1=None)
    return settings, cohort


def cohort_folder(settings: RunSettings) -> Path:
    if settings.data is not None:
        return settings.data
    phantom = settings.phantom
    kind = "hard-phantom" if phantom.hard else "phantom"
    name = f"{kind}-{phantom.studies}x{phantom.views}x{phantom.height}"
    return write_phantom_cohort(
        settings.out / name, phantom.studies, phantom.height, phantom.views, phantom.hard
    )


def is_finished(settings: RunSettings) -> bool:
    settings, cohort = load_fold(settings)
    result = stored_result(settings, identified(settings), cohort)
    return result is not None and (result.tested or not settings.test)


def stored_result(
    settings: RunSettings, config: dict[str, Any], cohort: Cohort
) -> FoldResult | None:
    """None where the fold is still to train. What must not be replaced is an error."""
    folder = settings.fold_folder
    if settings.overwrite or not (folder / METRICS).is_file():
        check_output(folder, COMMAND, settings.overwrite)
        return None
    result = read_result(folder)
    changed = differences(result, config, cohort.content_hash)
    if CONTENTS not in result.config:
        changed = [f"it was made by release {result.metrics['version']}"]
    if changed:
        listed = "\n  ".join(changed)
        raise InputError(
            f"{folder} holds a finished run that differs from this one:\n  {listed}\n"
            "Choose another out=, or pass overwrite=true to replace it."
        )
    return result


def open_work_folder(
    settings: RunSettings, config: dict[str, Any], cohort: Cohort
) -> tuple[Path, str]:
    """The folder for checkpoints, and the W&B run's id. Both outlast a kill of the same job."""
    work = settings.fold_folder.with_name(f".{settings.fold_folder.name}.work")
    job = {"settings": essential(config), "cohort": cohort.content_hash}
    with suppress(OSError, ValueError):
        begun = json.loads((work / "job.json").read_text())
        if begun["job"] == job:
            return work, begun["run_id"]
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    run_id = secrets.token_hex(6)
    (work / "job.json").write_text(json.dumps({"job": job, "run_id": run_id}))
    return work, run_id
