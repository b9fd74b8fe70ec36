"""A report's table, as text for a page, as numbers in CSV, and as LaTeX."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.storage.sheets import write_sheet
from lightning_modules.evaluation.intervals import Estimate

Row = dict[str, Any]
_HEADINGS = {
    **{name: name.upper() for name in ("auc", "f1", "ppv", "npv", "tp", "fp", "fn", "tn")},
    "iou": "IoU",
    "holm": "(Holm)",
    "brier": "Brier",
    "pictures": "images",
    "sensitivity_at_90": "sensitivity at 90% specificity",
    "sensitivity_at_95": "sensitivity at 95% specificity",
}
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's end, they would be its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "\n": " ",
        "\r": " ",
    }
)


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
    rows: list[Row]
    shown: tuple[str, ...] = ()  # the columns of the page and LaTeX, if not all; the CSV has all

    def text(self) -> pd.DataFrame:
        cells = [
            {column: cell_text(row.get(column)) for column in self._shown} for row in self.rows
        ]
        return pd.DataFrame(cells).drop_duplicates().rename(columns=heading)

    def numbers(self) -> pd.DataFrame:
        """An interval's ends and a spread have columns of their own."""
        return pd.DataFrame([dict(_spread_out(row)) for row in self.rows])

    def label_columns(self) -> list[bool]:
        return [isinstance(self.rows[0].get(column), str) for column in self._shown]

    def write(self, folder: Path, synthetic: bool) -> None:
        numbers, latex = self.numbers(), self._latex()
        if synthetic:
            numbers, latex = numbers.assign(data="synthetic"), f"% Synthetic data\n{latex}"
        write_sheet(numbers, folder / f"{self.name}.csv")
        (folder / f"{self.name}.tex").write_text(latex, encoding="utf-8")

    @property
    def _shown(self) -> list[str]:
        return list(self.shown or dict.fromkeys(column for row in self.rows for column in row))

    def _latex(self) -> str:
        text = self.text()
        head, *body = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in [text.columns, *text.to_numpy()]
        )
        alignment = "".join("l" if label else "r" for label in self.label_columns())
        lines = [r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, "\\end{tabular}\n"])


def heading(column: str) -> str:
    return _HEADINGS.get(column) or " ".join(_HEADINGS.get(w, w) for w in column.split("_"))


def cell_text(value: Any) -> str:
    if isinstance(value, Estimate) and not math.isnan(value.low + value.value):
        return f"{value.value:.3f} ({_interval_text(value.low, value.high)})"
    if isinstance(value, Spread) and not math.isnan(value.sd):
        return f"{value.mean:.3f} ± {value.sd:.3f}"
    if isinstance(value, Estimate | Spread):
        return "–" if math.isnan(value[0]) else f"{value[0]:.3f}"
    if isinstance(value, float):
        return "–" if math.isnan(value) else "<0.001" if 0 < value < 5e-4 else f"{value:.3f}"
    return "–" if value is None else str(value)


def _interval_text(low: float, high: float) -> str:
    """A narrow interval gets a further digit and is rounded outwards, so that it keeps a width."""
    between = " to " if low < 0 else "–"
    if high - low > 0.03:
        return f"{low:.2f}{between}{high:.2f}"
    return f"{math.floor(low * 1000) / 1000:.3f}{between}{math.ceil(high * 1000) / 1000:.3f}"


def _spread_out(row: Row) -> list[tuple[str, Any]]:
    cells: list[tuple[str, Any]] = []
    for column, value in row.items():
        if isinstance(value, Estimate | Spread):
            names = [column, *(f"{column}_{field}" for field in value._fields[1:])]
            cells += zip(names, value, strict=True)
        else:
            cells.append((column, value))
    return cells


def merge_equal(rows: list[Row]) -> list[Row]:
    """Systems that share a localizer or a cohort have the same rows, which stand once."""
    merged: dict[str, Row] = {}
    for row in rows:
        first = merged.setdefault(repr({**row, "system": ""}), {**row, "system": []})
        first["system"].append(row["system"])
    everyone = {row["system"] for row in rows}
    if len(everyone) < 2:
        return rows
    return [
        {**row, "system": "all" if set(row["system"]) == everyone else ", ".join(row["system"])}
        for row in merged.values()
    ]
