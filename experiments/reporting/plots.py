"""The report's curves."""

from collections.abc import Callable
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from experiments.reporting.accuracy_tables import Runs
from experiments.results.pooling import PooledRun
from lightning_modules.evaluation.curves import Roc, net_benefit
from lightning_modules.evaluation.metrics import ranked, study_metrics
from lightning_modules.evaluation.readers import Reader
from lightning_modules.evaluation.reliability import calibration_curve

Curve = tuple[np.ndarray, np.ndarray] | None
Legend = list[tuple[Any, str]]
_THRESHOLDS = np.arange(1, 100) / 100
_GUIDE: dict[str, Any] = {"color": "0.65", "linewidth": 0.8, "linestyle": "-", "zorder": 1}


class Plot(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curve: Callable[[PooledRun], Curve]
    guides: Callable[[Axes, PooledRun, list[Reader]], Legend] | None = None
    drawstyle: str = "default"


def draw_plot(plot: Plot, runs: Runs, lead: PooledRun, readers: list[Reader]) -> Figure:
    """Guides and readers are of the studies of `lead`."""
    figure = Figure((4.4, 4.3 + 0.1 * len(runs)), layout="constrained")
    axes, legend = figure.subplots(), Legend()
    for name, run in runs.items():
        curve = plot.curve(run)
        # A system without this curve still takes its colour.
        (line,) = axes.plot(*(curve or ([], [])), linewidth=1.2, drawstyle=plot.drawstyle)
        if curve:
            legend.append((line, name))
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel=plot.x_label, ylabel=plot.y_label)
    if plot.guides:
        legend += plot.guides(axes, lead, readers)
    synthetic = any(run.first.metrics["synthetic"] for run in runs.values())
    axes.set_title(f"{plot.title} (synthetic)" if synthetic else plot.title, fontsize=9)
    axes.grid(color="0.93")
    axes.set_axisbelow(True)
    if legend:
        below: Any = "outside lower center"
        columns = 2 if max(len(name) for _, name in legend) <= 26 else 1
        figure.legend(*zip(*legend, strict=True), loc=below, ncols=columns, frameon=False)
    return figure


def _roc(run: PooledRun) -> Curve:
    roc = Roc(*ranked(run.studies))
    return (roc.false_rate, roc.sensitivity) if run.studies.fractured.nunique() > 1 else None


def _precision_recall(run: PooledRun) -> Curve:
    if not run.studies.fractured.any():
        return None
    precision, recall, _ = precision_recall_curve(*ranked(run.studies))
    return recall[:-1], precision[:-1]


def _decision(run: PooledRun) -> Curve:
    return _THRESHOLDS, net_benefit(*ranked(run.studies), _THRESHOLDS)


def _froc(run: PooledRun) -> Curve:
    froc = run.froc
    return (froc.false_boxes, froc.recall) if len(froc.recall) > 1 else None


def _diagonal(axes: Axes, *_: object) -> Legend:
    axes.plot([0, 1], [0, 1], **_GUIDE)
    return []


def _reader_points(axes: Axes, run: PooledRun, readers: list[Reader]) -> Legend:
    """A graded reader's other cuts are hollow."""
    legend = _diagonal(axes)
    for reader, marker in zip(readers, cycle("os^DvP"), strict=False):
        answers = reader.answers(run.studies)
        rates = study_metrics(answers)
        if rates["sensitivity"] is None or rates["specificity"] is None:
            continue
        style: dict[str, Any] = {"color": "#d55e00", "marker": marker, "linestyle": "none"}
        roc = Roc(*ranked(answers))
        axes.plot(roc.false_rate[1:-1], roc.sensitivity[1:-1], fillstyle="none", ms=4, **style)
        (point,) = axes.plot(1 - rates["specificity"], rates["sensitivity"], clip_on=False, **style)
        legend.append((point, reader.name))
    return legend


def _treat_all_or_none(axes: Axes, run: PooledRun, _: list[Reader]) -> Legend:
    fractured = run.studies.fractured.to_numpy() == 1
    benefit = net_benefit(fractured, np.ones(len(fractured)), _THRESHOLDS)
    (everyone,) = axes.plot(_THRESHOLDS, benefit, **_GUIDE)
    (nobody,) = axes.plot([0, 1], [0, 0], **_GUIDE)
    nobody.set_linestyle("--")
    top = max(0.05, *(np.max(line.get_ydata()) for line in axes.lines))
    axes.set_ylim(-0.15 * top, 1.08 * top)
    return [(everyone, "treat all"), (nobody, "treat none")]


PLOTS = {
    "roc": Plot("ROC", "1 − specificity", "Sensitivity", _roc, _reader_points),
    "pr": Plot(
        "Precision and recall", "Recall", "Precision", _precision_recall, None, "steps-post"
    ),
    "calibration": Plot(
        "Calibration, smoothed",
        "Predicted probability",
        "Share that is fractured",
        lambda run: calibration_curve(run.studies),
        _diagonal,
    ),
    "decision": Plot(
        "Decision curve", "Threshold probability", "Net benefit", _decision, _treat_all_or_none
    ),
    "froc": Plot("FROC", "False boxes per image", "Share of true boxes found", _froc),
}
