"""The folds of a run together, and runs that differ in their seed alone."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.errors import InputError
from experiments.results.folder import FoldResult, join, read_result, result_folders, system_name
from experiments.results.identity import check_alike, essential
from lightning_modules.evaluation.curves import Froc, ranks, share
from lightning_modules.evaluation.matching import match_every_box
from lightning_modules.evaluation.metrics import Weighted, evaluate, study_figures
from lightning_modules.evaluation.statistics import PatientBootstrap
from lightning_modules.evaluation.tables import Predictions, Truth

FALSE_BOXES = 0.25  # per picture


@dataclass(frozen=True)
class PooledRun:
    """Each study is decided by its own fold's thresholds."""

    folder: Path
    results: dict[Path, FoldResult]  # by the fold's folder

    @property
    def first(self) -> FoldResult:
        return next(iter(self.results.values()))

    @property
    def truth(self) -> Truth:
        return self.first.truth

    @property
    def folds(self) -> list[int]:
        return [result.fold for result in self.results.values()]

    @property
    def views(self) -> list[str]:
        stage2 = self.first.config.get("stage2") or self.first.config.get("texture")
        return stage2["views"] if stage2 else sorted(set(self.truth.images.view))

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
    def studies(self) -> pd.DataFrame:
        return self.truth.labelled(self.decided).sort_values("study", ignore_index=True)

    @cached_property
    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each study is fractured, and its score for the curves."""
        fractured = self.studies.fractured.to_numpy() == 1
        return fractured, ranks(fractured, self.studies.p_fracture.to_numpy())

    @cached_property
    def bootstrap(self) -> PatientBootstrap:
        return PatientBootstrap(self.truth.pictures(self.studies).groupby("study").patient.first())

    @cached_property
    def draws(self) -> Weighted:
        """The studies' figures as they are, and then in each resample."""
        return self.bootstrap.draws(self.studies, study_figures)

    @cached_property
    def froc(self) -> Froc:
        return match_every_box(self.every_box, self.truth, self.first.config["hit_iou"], self.views)

    @cached_property
    def box_recall(self) -> np.ndarray:
        """Draws at one threshold: the one that lets FALSE_BOXES pass in the studies as they are."""
        pictures = self.truth.pictures(self.studies)
        true = pictures[pictures.view.isin(self.views)].merge(self.truth.fractures.path)
        hits, boxes = (
            self.bootstrap.draws(rows, lambda _, weights: {"count": weights.sum(axis=-1)})["count"]
            for rows in (self.froc.hits_at(FALSE_BOXES), true)
        )
        return share(hits, boxes if len(self.froc.boxes) else 0 * boxes)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return {
            "folds": self.folds,
            "missing_folds": sorted(set(map(int, self.truth.images.fold)) - set(self.folds)),
            "synthetic": self.first.metrics["synthetic"],
            "cohort_hash": self.first.metrics["cohort_hash"],
            **evaluate(self.decided, self.true_crops, self.truth, self.first.config["hit_iou"]),
        }

    def obstacle_to_pairing(self, other: "PooledRun") -> str:
        if self.first.metrics["cohort_hash"] != other.first.metrics["cohort_hash"]:
            return "their cohorts differ"
        if self.folds != other.folds or not self.studies.study.equals(other.studies.study):
            return "their folds differ"
        return ""


Systems = dict[str, list[PooledRun]]  # by name, the lowest seed first


def read_runs(root: Path) -> list[PooledRun]:
    runs = [
        PooledRun(run, {folder: read_result(folder) for folder in folders})
        for run, folders in result_folders(root).items()
    ]
    if not runs:
        raise InputError(f"{root} holds no finished fold. runs= must name the out= of a run.")
    for run in runs:
        check_alike(list(run.results.values()))
    return runs


def group_seeds(runs: list[PooledRun], root: Path) -> Systems:
    """A system is named by its folder, less any level for the seed."""
    groups: dict[tuple[str, str], list[PooledRun]] = {}
    for run in sorted(runs, key=lambda run: run.first.config["seed"]):
        config = run.first.config
        settings = essential({**config, "seed": 0, "fold": 0}), run.first.metrics["cohort_hash"]
        name = system_name(run.folder.relative_to(root).parts, config)
        groups.setdefault((name, json.dumps(settings, sort_keys=True)), []).append(run)
    names = [name for name, _ in groups]
    systems = {
        name if names.count(name) == 1 else seeds[0].folder.relative_to(root).as_posix(): seeds
        for (name, _), seeds in groups.items()
    }
    return dict(sorted(systems.items(), key=lambda system: _place(system[0])))


def _place(name: str) -> tuple:
    """The reference comes first, then the paper's ladder in its own order."""
    ladder = ("reference", "ap_only", "la_only", "fusion", "fusion_context", "full")
    return tuple(
        (ladder.index(level) if level in ladder else len(ladder), level)
        for level in name.split("/")
    )
