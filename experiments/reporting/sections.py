"""The report's sections, in the order of a paper's results."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from experiments.reporting import accuracy_tables as accuracy
from experiments.reporting.analysis import Analysis
from experiments.reporting.box_tables import bone_tables, fracture_tables
from experiments.reporting.cohort_tables import cohort_table, subgroup_tables
from experiments.reporting.comparisons import error_ratios
from experiments.reporting.drawing import save_plot
from experiments.reporting.flow_diagram import draw_flow, flow_table
from experiments.reporting.plots import PLOTS, draw_plot
from experiments.reporting.reader_tables import reader_tables
from experiments.reporting.tables import Table
from experiments.reporting.tuning_tables import tuning_table, validation_table

_MOST_OPEN_ROWS = 24


class Section(NamedTuple):
    title: str
    plots: dict[str, str]  # SVG in base64, by title
    tables: list[Table]
    folded: list[Table]  # closed until the reader opens them
    notes: Sequence[str] = ()


def lead_table(analysis: Analysis) -> Table:
    if analysis.runs:
        return accuracy.main_table(analysis.runs)
    return validation_table(analysis.lowest_seeds)


def sections(analysis: Analysis, plot_folder: Path) -> list[Section]:
    """It writes the plots' files."""
    runs, columns, tuning = analysis.detailed, analysis.columns, tuning_table(analysis.rankings)
    if not runs:
        return _tidied([Section("Tuning", {}, [tuning], [])])
    plot_folder.mkdir()
    lead = runs[analysis.lead]
    readers = columns[lead.cohort_hash].readers

    def plots(*names: str) -> dict[str, str]:
        return {
            PLOTS[name].title: save_plot(
                partial(draw_plot, PLOTS[name], runs, lead, readers), plot_folder / name
            )
            for name in names
        }

    flows = {
        f"Flow of the studies of {name}": save_plot(
            partial(draw_flow, name, run), plot_folder / (f"flow_{n}" if n > 1 else "flow")
        )
        for n, (name, run) in enumerate(analysis.cohorts.items(), start=1)
    }
    tests, refused = analysis.comparison
    within, alone = subgroup_tables(runs, columns)
    (ranked, *boxes), bones = fracture_tables(runs), bone_tables(runs)
    return _tidied(
        [
            Section(
                "Accuracy and calibration",
                plots("roc", "pr", "calibration", "decision"),
                [accuracy.calibration_table(runs)],
                [
                    accuracy.screening_table(runs, analysis.settings.prevalence),
                    accuracy.fold_table(analysis.runs),
                    accuracy.seed_table(analysis.systems),
                    validation_table(analysis.lowest_seeds),
                    *accuracy.member_tables(runs),
                ],
            ),
            Section("Readers", {}, reader_tables(runs, columns), []),
            Section(
                "Comparisons", {}, [tuning, tests], [error_ratios(analysis.runs, tests)], refused
            ),
            Section(
                "Cohort and subgroups",
                flows,
                [cohort_table(analysis.cohorts, columns), within],
                [alone, accuracy.not_assessed_table(runs), flow_table(analysis.cohorts)],
            ),
            Section(
                "Localisation",
                plots("froc") if ranked.rows else {},
                [ranked, bones[0]],
                [*boxes, bones[1], accuracy.crop_table(runs)],
            ),
        ]
    )


def _tidied(drafts: list[Section]) -> list[Section]:
    """Empty tables and sections go, and long tables are folded."""
    tidied = []
    for draft in drafts:
        tables = [table for table in draft.tables if 0 < len(table.rows) <= _MOST_OPEN_ROWS]
        long = [table for table in draft.tables if len(table.rows) > _MOST_OPEN_ROWS]
        folded = long + [table for table in draft.folded if table.rows]
        if draft.plots or tables or folded or draft.notes:
            tidied.append(draft._replace(tables=tables, folded=folded))
    return tidied
