"""The report's curves, as vector graphics."""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from experiments.results.pooling import PooledRun
from lightning_modules.evaluation.curves import Roc

Curve = tuple[np.ndarray, np.ndarray] | None
_STYLE = {
    "text.parse_math": False,  # a system's name stays text
    "svg.hashsalt": "scaphoid",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "font.size": 9,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"])
    * cycler(color=["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#000000", "#56b4e9"]),
}
_STUDIES_PER_BIN = 30


class Plot(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curve: Callable[[PooledRun], Curve]
    style: dict[str, Any]
    diagonal: bool = False


def _roc(run: PooledRun) -> Curve:
    roc = Roc(*run.ranked)
    return roc.false_rate, roc.sensitivity


def _precision_recall(run: PooledRun) -> Curve:
    if not run.studies.fractured.any():
        return None
    precision, recall, _ = precision_recall_curve(*run.ranked)
    return recall[:-1], precision[:-1]


def _calibration(run: PooledRun) -> Curve:
    studies = run.studies.dropna(subset="p_fracture")
    if studies.empty:
        return None
    bins = int(np.clip(len(studies) // _STUDIES_PER_BIN, 2, 10))
    return calibration_curve(
        studies.fractured, studies.p_fracture, pos_label=1, n_bins=bins, strategy="quantile"
    )[::-1]


def _froc(run: PooledRun) -> Curve:
    froc = run.froc
    return (froc.false_boxes, froc.recall) if len(froc.recall) > 1 else None


PLOTS = {
    "roc": Plot("ROC", "1 − specificity", "Sensitivity", _roc, {}, diagonal=True),
    "pr": Plot(
        "Precision and recall",
        "Recall",
        "Precision",
        _precision_recall,
        {"drawstyle": "steps-post"},
    ),
    "calibration": Plot(
        "Calibration, in equal groups of assessed studies",
        "Mean probability",
        "Share that is fractured",
        _calibration,
        {"marker": "o", "markersize": 3},
        diagonal=True,
    ),
    "froc": Plot("FROC", "False boxes per picture", "Share of true boxes found", _froc, {}),
}


def write_figures(runs: dict[str, PooledRun], folder: Path, synthetic: bool) -> dict[str, str]:
    """Each as SVG and PDF. Returns the SVGs in base64, by title."""
    embedded = {}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for name, plot in PLOTS.items():
            figure = _draw(plot, runs, synthetic)
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            embedded[plot.title] = base64.b64encode((folder / f"{name}.svg").read_bytes()).decode()
    return embedded


def _draw(plot: Plot, runs: dict[str, PooledRun], synthetic: bool) -> Figure:
    figure = Figure((4.4, 4.3 + 0.1 * len(runs)), layout="constrained")
    axes, lines = figure.subplots(), dict[str, Any]()
    for name, run in runs.items():
        curve = plot.curve(run)
        (line,) = axes.plot(*(curve or ([], [])), linewidth=1.2, **plot.style)  # keeps its colour
        lines |= {name: line} if curve else {}
    if plot.diagonal:
        axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8, linestyle="-", zorder=0)
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel=plot.x_label, ylabel=plot.y_label)
    axes.set_title(plot.title + " (synthetic)" * synthetic, fontsize=9)
    axes.grid(color="0.93")
    if lines:
        below: Any = "outside lower center"
        figure.legend(list(lines.values()), list(lines), loc=below, ncols=2, frameon=False)
    return figure
