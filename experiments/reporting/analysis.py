"""Which systems a report holds, which of them leads, and what to say first."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from experiments.reporting.accuracy_tables import Runs
from experiments.reporting.comparisons import compare, conclusion
from experiments.reporting.settings import Columns, ReportSettings, choose_columns
from experiments.reporting.summary import caveats
from experiments.reporting.tables import Table, cell_text
from experiments.reporting.tuning_tables import tuning_caveats
from experiments.results.folder import unfinished_folds
from experiments.results.pooling import PooledRun, Systems, group_seeds, read_runs
from experiments.results.tuning import TUNED, Rankings, rank_settings, tuned_run
from lightning_modules.evaluation.metrics import study_counts


@dataclass(frozen=True)
class Analysis:
    root: Path
    settings: ReportSettings
    systems: Systems  # every seed and fold, tested or not
    columns: dict[str, Columns]  # by the cohort's hash

    @classmethod
    def of(cls, root: Path, settings: ReportSettings) -> "Analysis":
        every = read_runs(root)
        # An untested fold stores the cohort less its test studies, so a tested one goes last.
        results = sorted((r for run in every for r in run.results.values()), key=lambda r: r.tested)
        cohorts = {result.metrics["cohort_hash"]: result.truth.images for result in results}
        return cls(root, settings, group_seeds(every, root), choose_columns(cohorts, settings))

    @property
    def every_run(self) -> list[PooledRun]:
        return [run for seeds in self.systems.values() for run in seeds]

    @property
    def synthetic(self) -> bool:
        return any(run.first.metrics["synthetic"] for run in self.every_run)

    @property
    def lowest_seeds(self) -> Runs:
        return {name: seeds[0] for name, seeds in self.systems.items()}

    @cached_property
    def rankings(self) -> Rankings:
        return rank_settings(self.lowest_seeds) if self.settings.tuned else {}

    @cached_property
    def runs(self) -> Runs:
        """Each system's tested folds, of its lowest seed that has any."""
        tuned = {TUNED: [tuned_run(self.rankings, self.root)]} if self.rankings else {}
        tested = {
            name: [run.tested for run in seeds if run.tested]
            for name, seeds in (tuned | self.systems).items()
        }
        return {name: seeds[0] for name, seeds in tested.items() if seeds}

    @property
    def is_tuned(self) -> bool:
        return bool(self.rankings) and TUNED in self.runs

    @property
    def detailed(self) -> Runs:
        """Those with curves, readers and subgroups. The tuned system stands for its settings."""
        return {
            name: run
            for name, run in self.runs.items()
            if not self.is_tuned or name in (TUNED, self.settings.reference) or run.external
        }

    @cached_property
    def lead(self) -> str:
        """The tuned system; else the highest AUC among those with the most studies."""

        def merit(name: str) -> tuple[int, float]:
            run = self.runs[name]
            return len(run.studies), np.nan_to_num(run.estimates["auc"].value)

        return TUNED if self.is_tuned else max(self.runs, key=merit)

    @cached_property
    def cohorts(self) -> Runs:
        """One system for each cohort, the lead first."""
        names: dict[str, str] = {}
        for name in (self.lead, *self.runs):
            names.setdefault(self.runs[name].cohort_hash, name)
        return {name: self.runs[name] for name in names.values()}

    @cached_property
    def comparison(self) -> tuple[Table, list[str]]:
        """The paired tests, and the pairs that are refused."""
        return compare(self.runs, self.settings.reference or (TUNED if self.is_tuned else None))

    def answer(self) -> list[str]:
        if not self.runs:
            return ["No fold has been tested. Run again without test=false, which trains nothing."]
        run = self.runs[self.lead]
        counts, estimates = study_counts(run.studies), run.estimates
        where = "On the external cohort, " if run.external else ""
        lines = [
            f"{where}{self.lead} found {counts['tp']} of {counts['fractured']} fractures and "
            f"cleared {counts['tn']} of {counts['tn'] + counts['fp']} studies without one. "
            f"Its AUC is {cell_text(estimates['auc'])}."
        ]
        return lines + conclusion(self.comparison[0], self.lead)

    def caveats(self) -> list[str]:
        names_of: dict[str, list[str]] = {}
        for name, seeds in self.systems.items():
            for run in seeds:
                for note in _run_caveats(run):
                    seed = f" (seed {run.seed})" if len(seeds) > 1 else ""
                    names_of.setdefault(note, []).append(name + seed)
        lines = [
            note if len(names) == len(self.every_run) else f"{', '.join(names)}: {note}"
            for note, names in names_of.items()
        ]
        if begun := unfinished_folds(self.root):
            listed = ", ".join(folder.relative_to(self.root).as_posix() for folder in begun)
            lines.append(f"Jobs that failed or still run: {listed}.")
        if len(self.runs) > 1 and not self.is_tuned:
            remedy = "" if self.runs[self.lead].external else " tuned=true chooses without it."
            lines.append(
                f"{self.lead} leads by its test AUC, and the best of several is optimistic.{remedy}"
            )
        return lines + tuning_caveats(self.rankings)


def _run_caveats(run: PooledRun) -> list[str]:
    known = {"synthetic": run.first.metrics["synthetic"], "missing_folds": run.missing_folds}
    notes = caveats(known, run.first.config["localizer"] if run.tested else "")
    notes += run.first.metrics.get("model_notes", [])
    tested = run.tested.folds if run.tested else []
    if untested := [fold for fold in run.folds if fold not in tested]:
        notes.append(f"Folds that ran with test=false: {', '.join(map(str, untested))}.")
    return notes
