"""One result's metrics as tables of text, for the terminal and for pages."""

from typing import Any

import pandas as pd

from experiments.reporting.tables import cell_text, heading
from lightning_modules.evaluation.metrics import ALL_VIEWS, Metrics


def metric_tables(metrics: dict[str, Any], config: dict[str, Any]) -> dict[str, pd.DataFrame]:
    tables = {}
    if validation := metrics.get("validation"):
        tables["Validation"] = {"held out": validation} if validation["studies"] else {}
    if metrics.get("tested", True):
        tables["Stage 1"] = _views(metrics["stage1"])
        tables["Studies"] = {
            "all": metrics["study"],
            "assessed only": metrics["study_assessed_only"],
            "ground-truth crops": metrics["true_crops"]["study"],
            **metrics["subgroups"],
        }
        if config["recipe"] != "texture":
            tables["Fracture boxes"] = _views(metrics["boxes"]) | {
                "ground-truth crops": metrics["true_crops"]["boxes"][ALL_VIEWS]
            }
    return {name: _table(rows) for name, rows in tables.items() if rows}


def caveats(metrics: dict[str, Any], localizer: str) -> list[str]:
    notes = []
    if metrics["synthetic"]:
        notes.append("SYNTHETIC data: these results say nothing about accuracy on patients.")
    if not metrics.get("tested", True):
        notes.append("test=false: the test fold is not scored. Run again without it to test.")
    elif localizer == "annotated":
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


def _views(rows: dict[str, Metrics]) -> dict[str, Metrics]:
    return {
        "all views" if view == ALL_VIEWS else view: row
        for view, row in rows.items()
        if row["pictures"]
    }


def _table(rows: dict[str, Metrics]) -> pd.DataFrame:
    cells = [{name: cell_text(value) for name, value in row.items()} for row in rows.values()]
    return pd.DataFrame(cells, index=list(rows)).fillna(cell_text(None)).rename(columns=heading)
