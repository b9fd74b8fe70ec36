"""A sweep's jobs: checked first, and accounted for at the end."""

import logging
import os
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from datamodules.errors import InputError
from datamodules.storage.atomic import claim
from experiments.results.folder import failure_note
from experiments.sweeps import slurm
from experiments.sweeps.gpu_slots import find_slots, run_in_slot
from experiments.sweeps.job import attempt_job
from experiments.sweeps.plan import Plan, call_hydra, slurm_options
from experiments.training.fold_state import is_finished
from experiments.training.preflight import check_job
from experiments.training.settings import RunSettings, parse_settings

log = logging.getLogger(__name__)

_SILENT_END = "it did not finish: it was killed, or never started. See its log."


def run_sweep(plan: Plan) -> None:
    jobs = [parse_settings(config) for config in plan.jobs]
    if len({job.fold_folder for job in jobs}) < len(jobs):
        raise InputError("Two jobs would write the same folder. Name each swept value once.")
    slots = find_slots(max(job.trainer.devices for job in jobs)) if plan.launcher == "gpus" else []
    pending, failures = _check(jobs)
    if len(failures) == len(jobs):
        raise InputError("\n".join(dict.fromkeys(failures.values())))
    finished = len(jobs) - len(pending) - len(failures)
    log.info("Jobs: %d to run, %d finished already", len(pending), finished)
    for number, cause in failures.items():
        log.warning("%s cannot start: %s", _name(jobs[number]), cause)

    if pending:
        to_run = {number: jobs[number] for number in pending}
        if plan.launcher == "slurm":
            failures |= _run_on_slurm(plan, to_run)
        else:
            failures |= _run_here(plan, to_run, slots)
    if failures:
        listed = [f"{_name(jobs[number])}: {failures[number]}" for number in sorted(failures)]
        heading = f"{len(failures)} of {len(jobs)} jobs failed. The same command tries them again."
        raise InputError("\n  ".join([heading, *listed]))
    print(f"Compare with: python -m experiments.report {shlex.quote(f'runs={jobs[0].out}')}")


def _check(jobs: list[RunSettings]) -> tuple[list[int], dict[int, str]]:
    """The jobs to run, and why others cannot."""
    pending, failures = [], {}
    for number, job in enumerate(jobs):
        try:
            if not is_finished(job):
                check_job(job)
                pending.append(number)
        except InputError as error:
            failures[number] = str(error)
    return pending, failures


def _run_here(plan: Plan, jobs: dict[int, RunSettings], slots: list[str]) -> dict[int, str]:
    """Run the jobs through Hydra's launcher, and return why those that failed did."""
    more = []
    if slots:
        more = ["hydra/launcher=gpus", f"hydra.launcher.n_jobs={len(slots)}"]
        os.environ["HF_HUB_OFFLINE"] = "1"  # the jobs inherit it, and take the fetched weights
    with TemporaryDirectory() as locks:
        runners: dict[int, Callable[[], object]] = {}
        for number, job in jobs.items():
            _mark_unfinished(job)
            config, log_file = plan.jobs[number], job.out / "logs" / f"{_name(job)}.log"
            runners[number] = (
                partial(run_in_slot, config, _name(job), slots, Path(locks), log_file)
                if slots
                else partial(attempt_job, config)
            )

        def task(_: DictConfig) -> None:
            runners.get(HydraConfig.get().job.num, lambda: None)()

        try:
            call_hydra(task, plan.arguments, more)
        except SystemExit as end:  # Hydra has printed why; the notes tell which jobs it cost
            if end.code != 1:
                raise
    return {number: cause for number, job in jobs.items() if (cause := _failure(job))}


def _run_on_slurm(plan: Plan, jobs: dict[int, RunSettings]) -> dict[int, str]:
    """Wait for all the jobs, submitting those that are not queued. Return why some failed."""
    slurm.require_slurm()
    out = next(iter(jobs.values())).out
    options = slurm_options(plan, max(job.trainer.devices for job in jobs.values()), out)
    os.environ["HF_HUB_OFFLINE"] = "1"  # the jobs inherit it, and take the fetched weights
    job_ids, failures = {}, {}
    with claim(out / "logs"):  # else two commands could both find a job missing
        queued = slurm.queued_jobs({number: job.fold_folder for number, job in jobs.items()})
        for number, record in queued.items():
            if record["settings"] == slurm.job_settings(plan.jobs[number]):
                job_ids[number] = record["id"]
            else:
                failures[number] = (
                    f"Slurm job {record['id']} is writing this fold with other settings. "
                    "Cancel it, or choose another out=."
                )
        # A job may have left the queue, finished, since it was checked.
        ended = {number for number, job in jobs.items() if job.fold_folder.is_dir()} - set(queued)
        done = {number for number in ended if is_finished(jobs[number])}
        missing = [number for number in jobs if number not in {*queued, *done}]
        log.info("Slurm: %d to submit, %d queued already", len(missing), len(queued))
        if missing:
            for number in missing:
                _mark_unfinished(jobs[number])
            configs, folds = [plan.jobs[n] for n in missing], [jobs[n].fold_folder for n in missing]
            job_ids |= zip(missing, slurm.submit(configs, folds, options), strict=True)
    for number, state in slurm.follow(job_ids):
        end = f"Slurm job {job_ids[number]}: {state}"
        log.info("%s: %s", _name(jobs[number]), end)
        # A shared file system can show the note for a while after the job has removed it.
        if state != "COMPLETED" and (cause := _failure(jobs[number])):
            failures[number] = f"{cause} ({end})"
    return failures


def _name(job: RunSettings) -> str:
    return job.fold_folder.relative_to(job.out).as_posix()


def _mark_unfinished(job: RunSettings) -> None:
    """Only the job's success removes the note, since a killed job cannot write one."""
    note = failure_note(job.fold_folder)
    note.parent.mkdir(parents=True, exist_ok=True)
    note.write_text(_SILENT_END)


def _failure(job: RunSettings) -> str | None:
    note = failure_note(job.fold_folder)
    return note.read_text(encoding="utf-8") if note.exists() else None
