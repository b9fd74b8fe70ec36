"""Many jobs through one of Hydra's launchers: checked first, and accounted for at the end."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from experiments.results.folder import failure_note
from experiments.sweeps.gpu_slots import find_slots, run_in_slot
from experiments.sweeps.job import attempt_job
from experiments.sweeps.plan import Config, Plan, call_hydra
from experiments.training.fold_state import cohort_folder, finished_result
from experiments.training.initial import initial_pipeline
from experiments.training.settings import RunSettings, parse_settings
from lightning_modules.stage1.detector import LocalizerKind, require_detectron2
from lightning_modules.training.pretrained import fetch_weights

_SILENT_END = "it did not finish: it was killed, or never started. See its log."


def run_sweep(plan: Plan) -> None:
    jobs = [parse_settings(config) for config in plan.jobs]
    names = [job.fold_folder.relative_to(job.out).as_posix() for job in jobs]
    if len({job.fold_folder for job in jobs}) < len(jobs):
        raise InputError("Two jobs would write the same folder. Name each swept value once.")
    slots = find_slots(max(job.trainer.devices for job in jobs)) if plan.launcher == "gpus" else []
    pending, failures = _check(jobs, plan.jobs)
    if len(failures) == len(jobs):
        raise InputError("\n".join(dict.fromkeys(failures.values())))
    if plan.launcher == "slurm" and not shutil.which("sbatch"):
        raise InputError("launcher=slurm finds no sbatch. Run it on the cluster's login node.")
    finished = len(jobs) - len(pending) - len(failures)
    print(f"Jobs: {len(pending)} to run, {finished} finished already", flush=True)
    for number, cause in failures.items():
        print(f"{names[number]} cannot start: {cause}", file=sys.stderr)

    notes = {number: failure_note(jobs[number].fold_folder) for number in pending}
    for note in notes.values():
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(_SILENT_END)
    if pending:
        _launch(plan, {number: names[number] for number in pending}, slots, jobs[0].out)
    failures |= {n: note.read_text(encoding="utf-8") for n, note in notes.items() if note.exists()}
    if failures:
        listed = [f"{names[number]}: {failures[number]}" for number in sorted(failures)]
        heading = f"{len(failures)} of {len(jobs)} jobs failed. The same command tries them again."
        raise InputError("\n  ".join([heading, *listed]))
    print(f"Compare with: python -m experiments.report {shlex.quote(f'runs={jobs[0].out}')}")


def _check(jobs: list[RunSettings], configs: list[Config]) -> tuple[list[int], dict[int, str]]:
    """The jobs to run, and why others cannot. It fetches the weights: nodes may be offline."""
    cohorts = {folder: load_cohort(folder, None) for folder in set(map(cohort_folder, jobs))}
    fetch = cache(lambda *source: fetch_weights(*source) is None)
    pending, failures = [], {}
    for number, (job, config) in enumerate(zip(jobs, configs, strict=True)):
        try:
            cohort = cohorts[cohort_folder(job)].split(job.fold)
            if finished_result(job, config, cohort) is not None:
                continue
            if job.localizer == LocalizerKind.FASTER_RCNN:
                require_detectron2()
            initial, _ = initial_pipeline(job, cohort)
            if job.stage1 and not (initial and initial.localizer):
                fetch(job.stage1.backbone, job.stage1.weights, "stage1")
            if job.stage2 and not initial:
                fetch(job.stage2.architecture.backbone, job.stage2.weights, "stage2")
            pending.append(number)
        except InputError as error:
            failures[number] = str(error)
    return pending, failures


def _launch(plan: Plan, pending: dict[int, str], slots: list[str], out: Path) -> None:
    more = [] if plan.launcher == "local" else [f"hydra/launcher={plan.launcher}"]
    if plan.launcher != "local":
        os.environ["HF_HUB_OFFLINE"] = "1"  # the jobs inherit it, and take the fetched weights
    with TemporaryDirectory() as locks:
        runners: dict[int, Callable[[], None]] = {}
        for number, name in pending.items():
            config, log = plan.jobs[number], out / "logs" / f"{name}.log"
            runners[number] = (
                partial(run_in_slot, config, name, slots, Path(locks), log)
                if slots
                else partial(attempt_job, config)
            )

        def task(_: DictConfig) -> None:
            runners.get(HydraConfig.get().job.num, lambda: None)()

        more += [f"hydra.launcher.n_jobs={len(slots)}"] if slots else []
        try:
            call_hydra(task, plan.arguments, more)
        except SystemExit as end:  # Hydra has printed why; the notes tell which jobs it cost
            if end.code != 1:
                raise
