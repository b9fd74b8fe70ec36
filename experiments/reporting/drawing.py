"""The style of the report's plots, and their files."""

import base64
from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

_STYLE = {
    "text.parse_math": False,  # a system's name stays text
    "svg.hashsalt": "scaphoid",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "font.size": 9,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":", "-."])
    * cycler(color=["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#000000", "#56b4e9"]),
}


def save_plot(draw: Callable[[], Figure], stem: Path) -> str:
    """As SVG and PDF. Returns the SVG in base64."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = draw()
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
        figure.set_layout_engine("none")  # it is laid out now
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
    return base64.b64encode(stem.with_suffix(".svg").read_bytes()).decode()
