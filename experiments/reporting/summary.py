"""Metrics as tables of text, for the terminal and for pages."""

from typing import Any

import pandas as pd

from experiments.reporting.tables import HEADINGS, cell_text
from lightning_modules.stage1.detector import LocalizerKind


def metric_tables(metrics: dict[str, Any], config: dict[str, Any]) -> dict[str, pd.DataFrame]:
    studies = {
        "all": metrics["study"],
        "assessed only": metrics["study_assessed_only"],
        "true crops": metrics["true_crops"]["study"],
        **metrics["subgroups"],
    }
    boxes = {**metrics["boxes"], "true crops": metrics["true_crops"]["boxes"]["both"]}
    tables = {"Stage 1": _table(metrics["stage1"]), "Studies": _table(studies)}
    return tables if config["recipe"] == "texture" else {**tables, "Fracture boxes": _table(boxes)}


def caveats(metrics: dict[str, Any], localizer: str) -> list[str]:
    notes = []
    if metrics["synthetic"]:
        notes.append("SYNTHETIC data: these figures say nothing about accuracy on patients.")
    if localizer == LocalizerKind.ANNOTATED:
        notes.append(
            "localizer=annotated: the bone boxes are the labels, so stage 1 is not tested."
        )
    if missing := metrics.get("missing_folds"):
        notes.append(f"Folds that are not finished, and left out: {', '.join(map(str, missing))}.")
    return notes


def summary_text(metrics: dict[str, Any], config: dict[str, Any]) -> str:
    tables = metric_tables({**metrics, "subgroups": {}}, config)
    texts = [table.rename_axis(columns=name).to_string() for name, table in tables.items()]
    return "\n" + "\n\n".join([*texts, *caveats(metrics, config["localizer"])]) + "\n"


def _table(rows: dict[str, dict[str, float | None]]) -> pd.DataFrame:
    cells = [{name: cell_text(value) for name, value in row.items()} for row in rows.values()]
    return pd.DataFrame(cells, index=list(rows)).rename(columns=HEADINGS)
