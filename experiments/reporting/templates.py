"""Self-contained HTML pages: no script, and no request to anywhere."""

from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from datamodules.boxes import to_corners


def render(template: str, path: Path, **values: Any) -> None:
    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    path.write_text(templates.get_template(template).render(values), encoding="utf-8")


def outlines(boxes: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """From each style's rotated boxes to the class and the points of SVG polygons."""
    return [
        (style, " ".join(f"{x:.1f},{y:.1f}" for x, y in corners))
        for style, of_style in boxes.items()
        if len(of_style)
        for corners in to_corners(of_style).tolist()
    ]
