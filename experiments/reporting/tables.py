"""A report's table, as text for a page, as numbers in CSV, and as LaTeX."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.storage.sheets import write_sheet
from lightning_modules.evaluation.statistics import Estimate

HEADINGS = {
    "iou": "IoU",
    "auc": "AUC",
    "f1": "F1",
    "brier": "Brier",
    "ppv": "PPV",
    "npv": "NPV",
    "not_assessed": "not assessed",
    "sensitivity_at_90": "sensitivity at 90% specificity",
    "sensitivity_at_95": "sensitivity at 95% specificity",
}


class Spread(NamedTuple):
    mean: float
    sd: float

    @classmethod
    def of(cls, values: list[float | None]) -> "Spread":
        """Undefined values drop out."""
        series = pd.Series(values, dtype=float)
        return cls(series.mean(), series.std())


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    note: str
    rows: list[dict[str, Any]]

    def text(self) -> pd.DataFrame:
        cells = [{column: cell_text(value) for column, value in row.items()} for row in self.rows]
        return pd.DataFrame(cells).fillna(cell_text(None)).rename(columns=HEADINGS)

    def numbers(self) -> pd.DataFrame:
        """An interval's ends and a spread have columns of their own."""
        return pd.DataFrame([dict(_spread_out(row)) for row in self.rows])

    def label_columns(self) -> list[bool]:
        return [isinstance(cells.iloc[0], str) for _, cells in pd.DataFrame(self.rows).items()]

    def write(self, folder: Path, synthetic: bool) -> None:
        marked = self.numbers().assign(**{"data": "synthetic"} if synthetic else {})
        write_sheet(marked, folder / f"{self.name}.csv")
        alignment = "".join("l" if label else "r" for label in self.label_columns())
        styled = (
            self.text().style.hide().format(escape="latex").format_index(escape="latex", axis=1)
        )
        latex = styled.to_latex(hrules=True, column_format=alignment)
        latex = "% Synthetic data\n" * synthetic + latex.replace("–", "--").replace("±", r"$\pm$")
        for sign, command in (
            ("<", r"\textless{}"),
            (">", r"\textgreater{}"),
            ("|", r"\textbar{}"),
        ):
            latex = latex.replace(sign, command)
        (folder / f"{self.name}.tex").write_text(latex, encoding="utf-8")


def cell_text(value: Any) -> str:
    if isinstance(value, Estimate) and not math.isnan(value.low + value.value):
        between = " to " if value.low < 0 else "–"
        return f"{value.value:.3f} ({value.low:.2f}{between}{value.high:.2f})"
    if isinstance(value, Spread) and not math.isnan(value.sd):
        return f"{value.mean:.3f} ± {value.sd:.3f}"
    if isinstance(value, Estimate | Spread):
        return cell_text(value[0])
    if isinstance(value, float):
        return "–" if math.isnan(value) else "<0.001" if 0 < value < 5e-4 else f"{value:.3f}"
    return "–" if value is None else str(value)


def _spread_out(row: dict[str, Any]) -> list[tuple[str, Any]]:
    cells: list[tuple[str, Any]] = []
    for column, value in row.items():
        if isinstance(value, Estimate | Spread):
            names = [column, *(f"{column}_{field}" for field in value._fields[1:])]
            cells += zip(names, value, strict=True)
        else:
            cells.append((column, value))
    return cells
