"""The page of a fold, or of pooled folds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from datamodules.picture_store import PictureStore
from experiments.reporting.gallery import study_cards
from experiments.reporting.summary import caveats, metric_tables
from experiments.reporting.templates import render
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
    render(
        "page.html.jinja",
        path,
        title=title,
        metrics=metrics,
        config=config,
        tables=metric_tables(metrics),
        caveats=caveats(metrics, config["localizer"]),
        studies=studies,
    )
