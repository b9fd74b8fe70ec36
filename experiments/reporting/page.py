"""The page of a fold, of pooled folds, or of a model on another cohort."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from datamodules.images.store import ImageStore
from experiments.reporting.gallery import Card, study_cards
from experiments.reporting.summary import caveats, metric_tables
from experiments.reporting.templates import render
from experiments.results.folder import DETAILS, REPORT, FoldResult
from lightning_modules.inference.answers import NamedAnswer

WORST_CARDS = 12
_WORST = f"{DETAILS}/worst.json"


def write_fold_page(
    title: str, result: FoldResult, answers: list[NamedAnswer], images: ImageStore, folder: Path
) -> None:
    """It also keeps the worst errors as drawn, so that a later report needs no cohort."""
    if not result.tested:
        write_page(title, result.metrics, result.config, folder / REPORT)
        return
    cards = study_cards(answers, result.thresholds, result.truth, images)
    write_page(title, result.metrics, result.config, folder / REPORT, cards)
    worst = [card for card in cards[:WORST_CARDS] if not card["correct"]]
    (folder / _WORST).write_text(json.dumps(worst), encoding="utf-8")


def read_worst(folder: Path) -> list[Card]:
    """The oldest results, and combined ones, have none."""
    path = folder / _WORST
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else []


def write_page(
    title: str,
    metrics: dict[str, Any],
    config: dict[str, Any],
    path: Path,
    studies: Sequence[Card] = (),
) -> None:
    render(
        "page.html.jinja",
        path,
        title=title,
        metrics=metrics,
        config=config,
        tables=metric_tables(metrics, config),
        caveats=caveats(metrics, config["localizer"]),
        studies=studies,
    )
