"""The report of every run below a folder: one page, with its tables and figures as files."""

from pathlib import Path

from callbacks.tracking import Tracking
from datamodules.errors import InputError
from datamodules.storage.versioned import write_versioned_json
from experiments.reporting import accuracy_tables
from experiments.reporting.comparisons import compare, conclusion, error_ratios
from experiments.reporting.figures import write_figures
from experiments.reporting.gallery import Card, worst_first
from experiments.reporting.page import WORST_CARDS, read_worst, write_page
from experiments.reporting.summary import caveats
from experiments.reporting.templates import render
from experiments.results.folder import FORMAT_VERSION, REPORT, unfinished_folds
from experiments.results.pooling import PooledRun, Systems, group_seeds, read_runs
from experiments.training import tracked
from lightning_modules.evaluation.statistics import RESAMPLES

_CARDS_IN_ALL = 20


def report_runs(
    root: Path,
    out: Path | None = None,
    *,
    reference: str | None = None,
    prevalence: float = 0.1,
    tracking: Tracking | None = None,
) -> None:
    if isinstance(prevalence, bool) or not isinstance(prevalence, float) or not 0 < prevalence < 1:
        raise InputError(f"prevalence={prevalence} must lie between 0 and 1, as in 0.1.")
    out, every_run = out or root, read_runs(root)
    systems = group_seeds(every_run, root)
    runs = {name: seeds[0] for name, seeds in systems.items()}
    tests, refused = compare(runs, reference)
    studies, *more = accuracy_tables.study_tables(runs, prevalence)
    tables = [
        studies,
        tests,
        error_ratios(runs, tests),
        accuracy_tables.seed_table(systems),
        *more,
        *accuracy_tables.member_tables(runs),
        *accuracy_tables.box_tables(runs),
        *accuracy_tables.subgroup_tables(runs),
    ]
    tables = [table for table in tables if table.rows]
    warnings = [*_caveats(systems, root), *refused]
    synthetic = any(run.metrics["synthetic"] for run in every_run)
    try:
        for folder in ("tables", "figures"):
            (out / folder).mkdir(parents=True, exist_ok=True)
        for table in tables:
            table.write(out / "tables", synthetic)
        for run in every_run if out == root else []:
            _write_pooled(run)
        render(
            "study.html.jinja",
            out / REPORT,
            title="Results",
            runs=runs,
            links={name: run.folder.relative_to(root) for name, run in runs.items() if out == root},
            caveats=warnings,
            conclusion=conclusion(tests),
            tables=tables,
            figures=write_figures(runs, out / "figures", synthetic),
            resamples=RESAMPLES,
            worst={name: cards for name, run in runs.items() if (cards := _worst(run, len(runs)))},
        )
    except OSError as error:
        raise InputError(f"Cannot write in {out} ({error.strerror}). Pass another out=.") from None
    print(studies.text().iloc[:, :7].to_string(index=False), "", sep="\n")
    print(*conclusion(tests), *warnings, f"Report: {out / REPORT}", sep="\n", flush=True)
    names = {name: tracked.group_name(run.first.config) for name, run in runs.items()}
    tracked.log_summary(tracking or Tracking(), out, [studies, tests], names)


def _write_pooled(run: PooledRun) -> None:
    write_versioned_json(run.folder / "pooled.json", run.metrics, FORMAT_VERSION)
    title = f"Folds {', '.join(map(str, run.folds))}, pooled"
    write_page(title, run.metrics, run.first.config, run.folder / REPORT)


def _caveats(systems: Systems, root: Path) -> list[str]:
    names_of: dict[str, list[str]] = {}
    for name, seeds in systems.items():
        for run in seeds:
            notes = caveats(run.metrics, run.first.config["localizer"])
            notes += ["In format 1: not calibrated, no gallery."] * (run.first.format_version == 1)
            seed = f" (seed {run.first.config['seed']})" if len(seeds) > 1 else ""
            for note in notes:
                names_of.setdefault(note, []).append(name + seed)
    everyone = sum(map(len, systems.values()))
    lines = [
        n if len(names) == everyone else f"{', '.join(names)}: {n}" for n, names in names_of.items()
    ]
    if begun := unfinished_folds(root):
        listed = ", ".join(folder.relative_to(root).as_posix() for folder in begun)
        lines.append(f"Jobs that failed or still run: {listed}.")
    return lines


def _worst(run: PooledRun, systems: int) -> list[Card]:
    cards = worst_first([card for folder in run.results for card in read_worst(folder)])
    return cards[: min(max(_CARDS_IN_ALL // systems, 3), WORST_CARDS)]
