"""Self-contained HTML pages: no script, and no request to anywhere."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, path: Path, **values: Any) -> None:
    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    path.write_text(templates.get_template(template).render(values), encoding="utf-8")
