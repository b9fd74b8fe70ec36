"""Where a fold stands: finished, begun or not begun."""

import json
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.errors import InputError
from datamodules.phantom import write_phantom_cohort
from experiments.results.folder import METRICS, FoldResult, read_result
from experiments.results.identity import differences, essential
from experiments.training.settings import RunSettings


def load_fold(settings: RunSettings) -> Cohort:
    return load_cohort(cohort_folder(settings), settings.fold)


def cohort_folder(settings: RunSettings) -> Path:
    if settings.data is not None:
        return settings.data
    studies, height = settings.phantom.studies, settings.phantom.height
    return write_phantom_cohort(settings.out / f"phantom-{studies}x{height}", studies, height)


def finished_result(
    settings: RunSettings, config: dict[str, Any], cohort: Cohort
) -> FoldResult | None:
    """None where the fold is still to do. What must not be replaced is an error."""
    folder = settings.fold_folder
    if not is_result(folder):
        return None
    result = read_result(folder)  # also with overwrite: only our own results are ever replaced
    if settings.overwrite:
        return None
    if changed := differences(result, config, cohort.content_hash):
        listed = "\n  ".join(changed)
        raise InputError(
            f"{folder} holds a finished run that differs from this one:\n  {listed}\n"
            "Choose another out=, or pass overwrite=true to replace it."
        )
    return result


def is_result(folder: Path) -> bool:
    """False where there is nothing yet. Anything else in a result's place is an error."""
    if (folder / METRICS).is_file():
        return True
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is no result. Move it, or choose another out=.")
    return False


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
