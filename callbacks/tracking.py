"""A W&B run that sends nothing by itself, and whose failure never stops the caller."""

import logging
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

log = logging.getLogger(__name__)

Row = dict[str, float]  # of a curve: `step`, and losses

# By default W&B takes the console, the command line, the host, paths and the git state, and its
# system monitor asks a cloud's metadata address.
_PRIVATE: dict[str, Any] = {
    "host": "anonymous",
    "username": "anonymous",
    "program": "scaphoid",
    "console": "off",
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "sagemaker_disable": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}
_PATIENCE: dict[str, Any] = {"init_timeout": 30, "login_timeout": 1, "finish_timeout": 120}


@dataclass(frozen=True)
class Tracking:
    mode: Literal["offline", "online", "disabled"] = "disabled"
    project: str = "scaphoid"
    entity: str | None = None
    pictures: bool = False


class Tracker:
    """Does nothing until it is started, after W&B has failed, and in any other process."""

    def __init__(self) -> None:
        self._started: Any = None
        self._process = os.getpid()
        self._rows_sent: dict[str, int] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return Tracker, ()

    @property
    def _run(self) -> Any:
        return self._started if os.getpid() == self._process else None

    @contextmanager
    def running(self, tracking: Tracking, folder: Path, **identity: Any) -> Iterator["Tracker"]:
        """`identity` is for `wandb.init`. Files go to `folder`/wandb.

        An offline run moves there only when it ends: one that is cut short by a kill would make
        `wandb sync` give up on all the others.
        """
        identity.setdefault("id", secrets.token_hex(6))
        unfinished = folder / "wandb" / f".unfinished-{identity['id']}"
        if tracking.mode == "online":
            self._start("online", tracking, folder, identity)
        if tracking.mode != "disabled" and self._run is None:
            shutil.rmtree(unfinished, ignore_errors=True)
            self._start("offline", tracking, unfinished, identity)
        exit_code = 1
        try:
            yield self
            exit_code = 0
        finally:
            if (run := self._run) is not None:
                with self._guarded():  # else the next fold of this process would join this run
                    run.finish(exit_code)
                    _publish(unfinished, identity["id"])
            self._started = None

    def log_curve(self, section: str, rows: list[Row], x_axis: str = "step") -> None:
        """Send those of the section's rows that are new, also to a run that was resumed online."""
        with self._guarded():
            if self._run is None:
                return
            counter = f"{section}/rows"
            if section not in self._rows_sent:
                self._run.define_metric(f"{section}/*", step_metric=f"{section}/{x_axis}")
                self._rows_sent[section] = int(self._run.summary.get(counter, 0))
            for row in rows[self._rows_sent[section] :]:
                self._rows_sent[section] += 1
                named = {f"{section}/{name}": value for name, value in row.items()}
                self._run.log({**named, counter: self._rows_sent[section]})

    def log(self, values: dict[str, Any]) -> None:
        with self._guarded():
            if self._run is not None:
                self._run.log(values)

    def log_media(
        self, name: str, kind: Literal["Table", "Image"], *data: Any, **more: Any
    ) -> None:
        with self._guarded():
            if self._run is not None:
                self._run.log({name: getattr(sys.modules["wandb"], kind)(*data, **more)})

    def _start(self, mode: Any, tracking: Tracking, folder: Path, identity: dict[str, Any]) -> None:
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # crash reports go out even when offline
        with self._guarded():
            import wandb
            from wandb.sdk.lib.import_hooks import unregister_all_post_import_hooks

            folder.mkdir(parents=True, exist_ok=True)
            self._started = wandb.init(
                mode=mode,
                project=tracking.project,
                entity=tracking.entity,
                dir=folder,
                resume="allow" if mode == "online" else None,
                reinit="create_new",
                settings=wandb.Settings(silent=mode == "offline", **_PRIVATE, **_PATIENCE),
                **identity,
            )
            # They report each library's first import to the run, which fails in a forked worker.
            unregister_all_post_import_hooks()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # W&B's client, its service and the disk can each fail
            log.warning("W&B failed (%s). The results do not depend on it.", error)
            self._started = None


def _publish(unfinished: Path, run_id: str) -> None:
    """Move an offline run to its place. It holds all that earlier attempts logged, so they go."""
    for run in unfinished.glob("wandb/offline-run-*"):
        for earlier in unfinished.parent.glob(f"offline-run-*-{run_id}"):
            shutil.rmtree(earlier)
        run.rename(unfinished.parent / run.name)
    shutil.rmtree(unfinished, ignore_errors=True)
