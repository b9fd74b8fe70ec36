"""A W&B run that sends nothing by itself, and whose failure never stops the caller."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from callbacks.curves import Row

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
    """Does nothing until it is started, or after W&B has failed."""

    def __init__(self) -> None:
        self._run: Any = None
        self._rows_sent: Counter[str] = Counter()

    @contextmanager
    def running(self, tracking: Tracking, folder: Path, **identity: Any) -> Iterator["Tracker"]:
        """`identity` is for `wandb.init`. Files go to `folder`/wandb."""
        if tracking.mode != "disabled":
            self._start(tracking.mode, tracking, folder, identity)
        if tracking.mode == "online" and self._run is None:
            self._start("offline", tracking, folder, identity)
        exit_code = 1
        try:
            yield self
            exit_code = 0
        finally:
            if (run := self._run) is not None:
                with self._guarded():  # else the next fold of this process would join this run
                    run.finish(exit_code)
            self._run = None

    def log_curve(self, section: str, rows: list[Row], x_axis: str = "step") -> None:
        """Send those of the section's rows that are new."""
        with self._guarded():
            if self._run is None:
                return
            if section not in self._rows_sent:
                self._run.define_metric(f"{section}/*", step_metric=f"{section}/{x_axis}")
            for row in rows[self._rows_sent[section] :]:
                self._run.log({f"{section}/{name}": value for name, value in row.items()})
            self._rows_sent[section] = len(rows)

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

            self._run = wandb.init(
                mode=mode,
                project=tracking.project,
                entity=tracking.entity,
                dir=folder,
                resume="allow" if mode == "online" else None,
                reinit="create_new",
                settings=wandb.Settings(silent=mode == "offline", **_PRIVATE, **_PATIENCE),
                **identity,
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # W&B's client, its service and the disk can each fail
            print(f"W&B failed ({error}). The results do not depend on it.", file=sys.stderr)
            self._run = None
