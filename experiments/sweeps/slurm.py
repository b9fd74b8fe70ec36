"""`launcher=slurm`: submit what is not queued, and follow every job to its own end.

Hydra's submitit plug-in supplies the settings. Its launcher is not used, as it stops waiting at
the first job that leaves no result, and cannot tell that a job has ended without `sacct`.
"""

import json
import logging
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

from datamodules.errors import InputError
from datamodules.storage.atomic import replacing
from experiments.results.identity import essential
from experiments.sweeps.job import attempt_job
from experiments.sweeps.plan import Config

log = logging.getLogger(__name__)

_ENDS = {
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY"),
    *("NODE_FAIL", "BOOT_FAIL", "DEADLINE", "PREEMPTED"),
}
_FORGOTTEN = "no longer listed"  # Slurm lists an ended job for five minutes, by default
_LONGEST_PAUSE = 30  # seconds between two questions to the controller


class _Job(submitit.helpers.Checkpointable):
    """submitit requeues it on pre-emption, and when its time runs out."""

    def __call__(self, config: Config) -> None:
        if not attempt_job(config):
            sys.exit(1)


def require_slurm() -> None:
    if not (shutil.which("sbatch") and shutil.which("squeue")):
        raise InputError("launcher=slurm finds no sbatch. Run it on the cluster's login node.")


def job_settings(config: Config) -> dict[str, Any]:
    """A queued job stands for another only where these agree."""
    return {**essential(config), "test": config["test"], "data": config["data"]}


def queued_jobs(folds: dict[int, Path]) -> dict[int, dict[str, Any]]:
    """The `id` and `settings` of each fold's job from an earlier command, if it waits or runs."""
    records = {
        number: json.loads(_record(fold).read_text())
        for number, fold in folds.items()
        if _record(fold).is_file()
    }
    states = _states() if records else {}
    active = {job_id for job_id, state in states.items() if state not in _ENDS}
    return {number: record for number, record in records.items() if record["id"] in active}


def submit(configs: list[Config], folds: list[Path], options: dict[str, Any]) -> list[str]:
    """Submit one array, and return its jobs' ids. `options` are those of `hydra.launcher`."""
    common = {field.name for field in fields(BaseQueueConf)}
    named = {key if key in common else f"slurm_{key}": value for key, value in options.items()}
    try:
        executor = submitit.AutoExecutor(
            named.pop("submitit_folder"),
            cluster="slurm",
            slurm_max_num_timeout=named.pop("slurm_max_num_timeout"),
        )
        executor.update_parameters(**named)
        jobs = executor.map_array(_Job(), configs)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs. Check hydra.launcher.*:\n{error}") from None
    for job, config, fold in zip(jobs, configs, folds, strict=True):
        with replacing(_record(fold)) as scratch:
            scratch.write_text(json.dumps({"id": job.job_id, "settings": job_settings(config)}))
    return [job.job_id for job in jobs]


def follow(job_ids: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Yield each job's number and Slurm's last state of it, as the jobs end."""
    waiting, started = dict(job_ids), time.monotonic()
    while waiting:
        time.sleep(min(1 + (time.monotonic() - started) / 20, _LONGEST_PAUSE))
        try:
            states = _states()
        except InputError as error:  # a busy controller says nothing about the jobs
            log.warning("%s Still waiting.", error)
            continue
        for number, job_id in list(waiting.items()):
            state = states.get(job_id, _FORGOTTEN)
            if state in _ENDS or state == _FORGOTTEN:
                del waiting[number]
                yield number, state


def _record(fold: Path) -> Path:
    return fold.with_name(f".{fold.name}.slurm")


def _states() -> dict[str, str]:
    """The state of each of this user's jobs, by its id."""
    command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"squeue failed ({done.stderr.strip()}).")
    return dict(line.split(maxsplit=1) for line in done.stdout.splitlines())
