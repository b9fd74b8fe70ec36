"""From the export to the analysed studies, as a diagram and as a table."""

import textwrap
from typing import NamedTuple

from matplotlib.figure import Figure

from experiments.reporting.accuracy_tables import Runs
from experiments.reporting.tables import Table
from experiments.results.pooling import PooledRun

_LINE, _GAP, _WIDTH = 0.17, 0.3, 7.4  # inches
_BOX = {"boxstyle": "square,pad=0.5", "facecolor": "white", "edgecolor": "black", "linewidth": 0.8}
_ARROW = {"arrowstyle": "-|>", "color": "black", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}


class Step(NamedTuple):
    title: str
    counts: dict[str, int]
    leaves: bool = False  # these leave the flow


def flow_steps(name: str, run: PooledRun) -> list[Step]:
    images, studies = run.truth.images, run.studies
    flow = run.first.metrics.get("flow") or {}
    labelled, unlabelled = images.study.nunique(), flow.get("unlabelled", 0)
    steps = []
    if (left_out := flow.get("left_out")) is not None:
        steps += _export_steps(left_out, flow["images"])
    if unlabelled:
        steps += [
            Step("Cohort", {"images": flow["images"], "studies": labelled + unlabelled}),
            Step("Excluded", {"studies without a label": unlabelled}, leaves=True),
        ]
    counts = {"images": len(images), "studies": labelled, "patients": images.patient.nunique()}
    steps.append(Step("Labelled cohort", counts))
    if untested := labelled - len(studies):
        steps.append(Step("Not analysed", {"studies in folds not tested": untested}, leaves=True))
    counts = {"studies": len(studies), "patients": studies.patient.nunique()}
    steps.append(Step(f"Analysed by {name}", counts))
    decision = studies.decision.astype(float)
    for title, called in (
        ("Called fractured", decision == 1),
        ("Called not fractured", decision == 0),
        ("Not assessed", decision.isna()),
    ):
        broken = int(studies.fractured[called].sum())
        steps.append(
            Step(title, {"fractured": broken, "not fractured": int(called.sum()) - broken})
        )
    return steps


def flow_table(cohorts: Runs) -> Table:
    rows = [
        {"system": name, "step": step.title, "of": what, "count": count}
        for name, run in cohorts.items()
        for step in flow_steps(name, run)
        for what, count in step.counts.items()
    ]
    note = "It starts at the export where prepare wrote the cohort, and the run recorded that."
    return Table("flow", "The flow, as counts", note, rows)


def draw_flow(name: str, run: PooledRun) -> Figure:
    *column, first, second, third = flow_steps(name, run)
    texts = [_text(step) for step in column]
    heights = [_LINE * (text.count("\n") + 1) + _GAP for text in texts]
    height = sum(heights) + 3 * _LINE + 3 * _GAP
    figure = Figure((_WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
    axes.set_axis_off()

    def box(text: str, x: float, y: float, align: str = "center") -> None:
        axes.text(x, y, text, ha=align, va="top", bbox=_BOX, linespacing=1.3, zorder=4)

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops=_ARROW)

    spine, side, top, previous, edge = 1.4, 2.9, _GAP / 2, 0.0, 0.065
    for step, text, tall in zip(column, texts, heights, strict=True):
        if step.leaves:
            box(text, side, top, "left")
            middle = top + (tall - _GAP) / 2
            arrow((spine, middle), (side - edge, middle))
        else:
            box(text, spine, top)
            if previous:
                arrow((spine, previous), (spine, top - edge))
            previous = top
        top += tall
    places = [spine, spine + 2.2, spine + 4.4]
    fork = top - _GAP / 4
    axes.plot([spine, spine, places[-1]], [previous, fork, fork], color="black", linewidth=0.8)
    for step, x in zip((first, second, third), places, strict=True):
        arrow((x, fork), (x, top + _GAP - edge))
        box(_text(step), x, top + _GAP)
    if run.first.metrics["synthetic"]:
        axes.text(_WIDTH - 0.1, 0.1, "(synthetic)", ha="right", va="top")
    return figure


def _export_steps(left_out: list[dict], kept: int) -> list[Step]:
    """Release 0.3.0 did not say which items are images, so its export's size is unknown."""
    counts = {f"{row['kind']}s: {row['reason']}": row["count"] for row in left_out}
    lost = sum(row["count"] for row in left_out if row["kind"] == "image")
    known = all(row["kind"] != "item" for row in left_out)
    export = Step("Export", {"images": kept + lost} if known else {})
    return [export, Step("Excluded in preparation", counts, leaves=True)] if counts else [export]


def _text(step: Step) -> str:
    lines = [step.title, *(f"{count:,} {what}" for what, count in step.counts.items())]
    return "\n".join(textwrap.fill(line, 62 if step.leaves else 36) for line in lines)
