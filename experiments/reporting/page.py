"""Self-contained HTML pages: no script, and no request to anywhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from datamodules.picture_store import PictureStore
from experiments.reporting.gallery import study_cards
from experiments.reporting.summary import caveats, metric_tables
from experiments.results import FoldResult


def write_fold_page(result: FoldResult, pictures: PictureStore, path: Path) -> None:
    cards = study_cards(result.test.decided(result.thresholds), result.truth, pictures)
    write_page(f"Fold {result.metrics['fold']}", result.metrics, result.config, path, cards)


def write_page(
    title: str,
    metrics: dict[str, Any],
    config: dict[str, Any],
    path: Path,
    studies: Sequence[dict[str, Any]] = (),
) -> None:
    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html.jinja").render(
        title=title,
        metrics=metrics,
        config=config,
        tables=metric_tables(metrics),
        caveats=caveats(metrics, config["localizer"]),
        studies=studies,
    )
    path.write_text(page, encoding="utf-8")
