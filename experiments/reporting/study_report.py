"""The report of every run below a folder: one page, with its tables and plots as files."""

import shutil
from pathlib import Path

from callbacks.tracking import Tracker, Tracking
from datamodules.storage.outputs import check_files, output_files
from datamodules.storage.records import is_as_written, read_record
from datamodules.storage.versioned import write_versioned_json
from experiments.reporting.analysis import Analysis
from experiments.reporting.gallery import Card, worst_first
from experiments.reporting.methods import methods_text
from experiments.reporting.page import WORST_CARDS, read_worst, write_page
from experiments.reporting.reader_tables import found_by_model_alone
from experiments.reporting.sections import lead_table, sections
from experiments.reporting.settings import ReportSettings
from experiments.reporting.tables import Table
from experiments.reporting.templates import render
from experiments.results.folder import FORMAT_VERSION, REPORT, group_name
from experiments.results.pooling import PooledRun

COMMAND, POOLED, METHODS, EVERY_STUDY = "report", "pooled.json", "methods.txt", "studies.html"
_CARDS_IN_ALL = 20


def report_runs(
    root: Path,
    out: Path | None = None,
    settings: ReportSettings | None = None,
    tracking: Tracking | None = None,
) -> None:
    out, settings = out or root, settings or ReportSettings()
    analysis, beside_runs = Analysis.of(root, settings), out.resolve() == root.resolve()
    check_files(out, COMMAND, [REPORT], settings.overwrite)
    pooled = [run.tested for run in analysis.every_run if run.tested and not run.external]
    pooled = pooled if beside_runs else []
    table = lead_table(analysis)
    with output_files(out, COMMAND, settings.overwrite) as scratch:
        for run in (run for run in pooled if run.folder == root):
            _write_pooled(analysis, run, scratch)
        _write_report(analysis, table, scratch, beside_runs)
    for run in (run for run in pooled if run.folder != root):
        with output_files(run.folder, COMMAND, settings.overwrite) as scratch:
            _write_pooled(analysis, run, scratch)
            _keep_own_report(run.folder, scratch)
    lines = [*analysis.answer(), *analysis.caveats()]
    print(table.text().to_string(index=False), "", *lines, f"Report: {out / REPORT}", sep="\n")
    # An external test's folder is replaced whole, which W&B's files in it would prevent.
    if not all(run.external for run in analysis.every_run):
        _log_summary(analysis, table, tracking or Tracking(), out)


def _write_report(analysis: Analysis, table: Table, folder: Path, beside_runs: bool) -> None:
    runs, parts = analysis.runs, sections(analysis, folder / "figures")
    (folder / "tables").mkdir()
    for each in (table, *(each for part in parts for each in (*part.tables, *part.folded))):
        each.write(folder / "tables", analysis.synthetic)
    compared = bool(runs and analysis.comparison[0].rows)
    methods = {
        name: methods_text(
            name, run, analysis.columns[run.cohort_hash], analysis.rankings, compared
        )
        for name, run in runs.items()
    }
    if methods:
        text = "\n".join(f"{name}\n{paragraph}\n" for name, paragraph in methods.items())
        (folder / METHODS).write_text(text, encoding="utf-8")
    lead = runs[analysis.lead] if runs else None
    render(
        "study.html.jinja",
        folder / REPORT,
        title="Results",
        answer=analysis.answer(),
        caveats=analysis.caveats(),
        lead_table=table,
        sections=parts,
        lead=analysis.lead if runs else None,
        methods=methods,
        runs=analysis.lowest_seeds,
        links=_links(analysis) if beside_runs else {},
        occult={
            reader.name: found_by_model_alone(lead, reader)
            for reader in analysis.columns[lead.cohort_hash].readers
        }
        if lead
        else {},
        worst=_worst(analysis),
    )


def _links(analysis: Analysis) -> dict[Path, str]:
    """To the page of each fold, and of each external test's studies."""
    pages = {
        folder: folder / (EVERY_STUDY if run.external else REPORT)
        for run in analysis.every_run
        for folder in run.results
    }
    return {
        folder: page.relative_to(analysis.root).as_posix()
        for folder, page in pages.items()
        if page.is_file()
    }


def _worst(analysis: Analysis) -> dict[str, list[Card]]:
    runs = analysis.detailed
    count = min(max(_CARDS_IN_ALL // max(len(runs), 1), 3), WORST_CARDS)
    worst = {
        name: worst_first([card for folder in run.results for card in read_worst(folder)])[:count]
        for name, run in runs.items()
    }
    return {name: cards for name, cards in worst.items() if cards}


def _write_pooled(analysis: Analysis, run: PooledRun, folder: Path) -> None:
    metrics = run.metrics(analysis.columns[run.cohort_hash].groups)
    write_versioned_json(folder / POOLED, metrics, FORMAT_VERSION)
    title = f"Folds {', '.join(map(str, run.folds))}, pooled"
    write_page(title, metrics, run.first.config, folder / REPORT)


def _keep_own_report(run: Path, scratch: Path) -> None:
    """A whole report of this run alone is not made stale by one of a folder above it."""
    record = read_record(run, COMMAND)
    if METHODS in record:
        for name in record.keys() - {POOLED}:
            if is_as_written(run, name, record):
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(run / name, scratch / name)


def _log_summary(analysis: Analysis, table: Table, tracking: Tracking, out: Path) -> None:
    """Under the runs' groups, since a folder's name may be the cohort's."""
    names = {
        name: group_name({"sweep_folder": "", **run.first.config})
        for name, run in analysis.lowest_seeds.items()
    }
    tables = [table, analysis.comparison[0]] if analysis.runs else [table]
    with Tracker().running(tracking, out, name="summary", job_type="summary") as tracker:
        for each in (each for each in tables if each.rows):
            numbers = each.numbers().replace({"system": names, "against": names})
            tracker.log_media(f"comparison/{each.name}", "Table", dataframe=numbers)
