"""The folds of a run together, and runs that differ in their seed alone."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import InputError
from experiments.results.folder import (
    DETAILS,
    METRICS,
    FoldResult,
    join,
    read_result,
    result_folders,
    system_name,
)
from experiments.results.identity import check_alike, essential
from lightning_modules.evaluation.curves import Froc, Roc
from lightning_modules.evaluation.estimates import study_estimates
from lightning_modules.evaluation.intervals import Estimate
from lightning_modules.evaluation.matching import match_every_box
from lightning_modules.evaluation.metrics import evaluate, ranked
from lightning_modules.evaluation.statistics import patient_weights
from lightning_modules.evaluation.tables import Predictions, Truth

FALSE_BOXES = 0.25  # per image
_ORDER = ("reference", "ap_only", "la_only", "fusion", "fusion_context", "full")


@dataclass(frozen=True)
class PooledRun:
    """A run's folds, or one test on an external cohort.

    Each study is decided by its own fold's thresholds.
    """

    folder: Path
    results: dict[Path, FoldResult]  # by the fold's folder

    @property
    def first(self) -> FoldResult:
        return next(iter(self.results.values()))

    @property
    def truth(self) -> Truth:
        return self.first.truth

    @property
    def cohort_hash(self) -> str:
        return self.first.metrics["cohort_hash"]

    @property
    def external(self) -> bool:
        return "fold" not in self.first.metrics

    @property
    def seed(self) -> int:
        return self.first.config.get("seed", 0)

    @property
    def folds(self) -> list[int]:
        return [] if self.external else [result.fold for result in self.results.values()]

    @property
    def missing_folds(self) -> list[int]:
        every = set() if self.external else set(map(int, self.truth.images.fold))
        return sorted(every - set(self.folds))

    @cached_property
    def tested(self) -> "PooledRun | None":
        """Its tested folds. All that follows needs a run of only those."""
        results = {folder: result for folder, result in self.results.items() if result.tested}
        return PooledRun(self.folder, results) if results else None

    @property
    def views(self) -> list[str]:
        """Those that the system reads, of those that the cohort has."""
        present, read = set(self.truth.images.view), set[str]()
        for result in self.results.values():
            method = result.config.get("stage2") or result.config.get("texture") or {}
            read |= set(result.metrics.get("views") or method.get("views") or present)
        return sorted(read & present)

    @cached_property
    def decided(self) -> Predictions:
        return join([result.test.decided(result.thresholds) for result in self.results.values()])

    @cached_property
    def every_box(self) -> Predictions:
        return join([result.test for result in self.results.values()])

    @cached_property
    def true_crops(self) -> Predictions:
        return join([r.true_crops.decided(r.thresholds) for r in self.results.values()])

    @cached_property
    def _patient_numbers(self) -> pd.Series:
        patients = self.truth.images_of(self.decided.studies).groupby("study").patient.first()
        return pd.Series(pd.factorize(patients, sort=True)[0], patients.index)

    def with_patients(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With a number for each row's `patient`, as the intervals need."""
        return rows.assign(patient=rows.study.map(self._patient_numbers).astype(int))

    def weights(self, rows: pd.DataFrame) -> np.ndarray:
        """How often each row counts: as it is, and then in each resample of the patients."""
        return patient_weights(rows.patient.to_numpy(), self._patient_numbers.max() + 1)

    @cached_property
    def studies(self) -> pd.DataFrame:
        labelled = self.truth.labelled(self.decided).sort_values("study", ignore_index=True)
        return self.with_patients(labelled)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return study_estimates(self.studies)

    @cached_property
    def auc_draws(self) -> np.ndarray:
        return Roc(*ranked(self.studies), self.weights(self.studies)).area()

    @cached_property
    def froc(self) -> Froc:
        return match_every_box(self.every_box, self.truth, self.first.config["hit_iou"], self.views)

    @cached_property
    def true_boxes(self) -> pd.DataFrame:
        """A row for each, `found` or not at the threshold that lets FALSE_BOXES pass.

        None for a system that draws no box.
        """
        images = self.truth.images_of(self.studies)
        read = images.loc[images.view.isin(self.views), ["study", "path"]]
        boxes = read.merge(self.truth.fractures.path)[: None if len(self.froc.boxes) else 0]
        hits = boxes.path.map(self.froc.hits_at(FALSE_BOXES).path.value_counts()).fillna(0)
        return self.with_patients(boxes.assign(found=boxes.groupby("path").cumcount() < hits))

    def metrics(self, groups: pd.DataFrame) -> dict[str, Any]:
        """As a fold's. `groups` are the subgroups."""
        hit_iou = self.first.config["hit_iou"]
        return {
            "folds": self.folds,
            "missing_folds": self.missing_folds,
            "synthetic": self.first.metrics["synthetic"],
            "cohort_hash": self.cohort_hash,
            **evaluate(self.decided, self.true_crops, self.truth, hit_iou, self.views, groups),
        }

    def obstacle_to_pairing(self, other: "PooledRun") -> str:
        if self.cohort_hash != other.cohort_hash:
            return "their cohorts differ"
        return "" if self.studies.study.equals(other.studies.study) else "their folds differ"


Systems = dict[str, list[PooledRun]]  # by name, the lowest seed first


def read_runs(root: Path) -> list[PooledRun]:
    """Runs first, then external tests, whose folders may have any name."""
    runs, folds = [], set[Path]()
    for folder, below in result_folders(root).items():
        results = {fold: read_result(fold) for fold in below}
        if results := {fold: r for fold, r in results.items() if "fold" in r.metrics}:
            check_alike(list(results.values()))
            runs.append(PooledRun(folder, results))
            folds.update(results)
    for metrics in sorted(root.glob(f"**/{METRICS}")):
        folder = metrics.parent
        unfinished = any(level.startswith(".") for level in folder.relative_to(root).parts)
        if folder not in folds and not unfinished and (folder / DETAILS).is_dir():
            run = PooledRun(folder, {folder: read_result(folder)})
            if run.external:
                runs.append(run)
    if not runs:
        raise InputError(
            f"{root} holds no finished fold and no external test. runs= must name the out= of one."
        )
    return runs


def group_seeds(runs: list[PooledRun], root: Path) -> Systems:
    """A system is named by its folder, less any level for the seed."""
    groups: dict[tuple[str, str], list[PooledRun]] = {}
    for run in sorted(runs, key=lambda run: run.seed):
        config, levels = run.first.config, run.folder.relative_to(root).parts
        if run.external:
            key = "/".join(levels) or config["recipe"] or "model", str(run.folder)
        else:
            settings = essential({**config, "seed": 0, "fold": 0}), run.cohort_hash
            key = system_name(levels, config), json.dumps(settings, sort_keys=True)
        groups.setdefault(key, []).append(run)
    names = [name for name, _ in groups]
    systems = {
        name if names.count(name) == 1 else seeds[0].folder.relative_to(root).as_posix(): seeds
        for (name, _), seeds in groups.items()
    }
    return dict(sorted(systems.items(), key=lambda system: _place(system[0])))


def _place(name: str) -> tuple:
    """The reference comes first, then the paper's ablation series in its own order."""
    return tuple(
        (_ORDER.index(level) if level in _ORDER else len(_ORDER), level)
        for level in name.split("/")
    )
