"""A fold's result folder: what is in it, and how it is written and read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.storage.sheets import write_sheet
from datamodules.storage.versioned import read_versioned_json, write_versioned_json
from lightning_modules.evaluation.calibration import Calibration, calibrate_on
from lightning_modules.evaluation.tables import Predictions, Thresholds, Truth

FORMAT_VERSION = 2
CONFIG, METRICS, REPORT, DETAILS = "config.yaml", "metrics.json", "report.html", "details"
COCO, MODEL = "boxes.coco.json", "model"
PREDICTIONS, BOXES = "predictions.csv", "boxes.csv"
_NUMBERS = {
    *ROTATED_COLUMNS,
    *UPRIGHT_COLUMNS,
    "score",
    "p_fracture",
    "decision",
    "fractured",
    "fold",
}


@dataclass(frozen=True)
class FoldResult:
    """Predictions hold every box, also those below the threshold."""

    config: dict[str, Any]
    metrics: dict[str, Any]
    truth: Truth
    test: Predictions
    validation: Predictions
    true_crops: Predictions
    members: pd.DataFrame = field(default_factory=pd.DataFrame)  # `Finding.members`, by `study`
    format_version: int = FORMAT_VERSION  # in format 1, probabilities are not calibrated

    @property
    def fold(self) -> int:
        return self.metrics["fold"]

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.metrics["thresholds"])

    def calibrated(self) -> tuple["FoldResult", Calibration | None]:
        """Format 1 is calibrated here, by the line that is returned. That voids its threshold."""
        line = calibrate_on(self.validation, self.truth) if self.format_version == 1 else None
        parts: dict[str, Any] = {
            part: getattr(self, part).calibrated(line)
            for part in ("test", "validation", "true_crops")
        }
        return replace(self, **parts), line


def write_result(result: FoldResult, folder: Path) -> None:
    OmegaConf.save(_as_literal(result.config), folder / CONFIG)
    write_versioned_json(folder / METRICS, result.metrics, FORMAT_VERSION)

    def studies(predictions: Predictions) -> pd.DataFrame:
        table = result.truth.labelled(predictions.decided(result.thresholds))
        return table[[*table.columns.drop("reason"), "reason"]]

    tables = {
        PREDICTIONS: studies(result.test),
        BOXES: result.test.decided(result.thresholds).boxes,
        f"{DETAILS}/test_boxes.csv": result.test.boxes,
        f"{DETAILS}/validation_predictions.csv": studies(result.validation),
        f"{DETAILS}/validation_boxes.csv": result.validation.boxes,
        f"{DETAILS}/true_crop_predictions.csv": studies(result.true_crops),
        f"{DETAILS}/true_crop_boxes.csv": result.true_crops.boxes,
        f"{DETAILS}/truth_images.csv": result.truth.images,
        f"{DETAILS}/truth_fractures.csv": result.truth.fractures,
    }
    if len(result.members.columns) > 1:
        tables[f"{DETAILS}/members.csv"] = result.members
    (folder / DETAILS).mkdir(exist_ok=True)
    for name, table in tables.items():
        write_sheet(table, folder / name)


def read_result(folder: Path) -> FoldResult:
    version, metrics = read_versioned_json(folder / METRICS, FORMAT_VERSION)

    def detail(name: str) -> pd.DataFrame:
        return _read_table(folder / DETAILS / f"{name}.csv")

    try:
        config: Any = OmegaConf.to_container(OmegaConf.load(folder / CONFIG), resolve=True)
        return FoldResult(
            config,
            metrics,
            Truth(detail("truth_images"), detail("truth_fractures")),
            Predictions(_read_table(folder / PREDICTIONS), detail("test_boxes")),
            Predictions(detail("validation_predictions"), detail("validation_boxes")),
            Predictions(detail("true_crop_predictions"), detail("true_crop_boxes")),
            detail("members") if (folder / DETAILS / "members.csv").exists() else pd.DataFrame(),
            version,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is damaged ({error}). Restore it, or move it away.") from None


def result_folders(root: Path) -> dict[Path, list[Path]]:
    """The finished folds at or below `root`, in order, by the folder of their run."""
    runs = defaultdict(list)
    for metrics in root.glob(f"**/fold[0-9]*/{METRICS}"):
        if metrics.parent.name.removeprefix("fold").isdecimal():
            runs[metrics.parent.parent].append(metrics.parent)
    return {run: sorted(runs[run], key=lambda fold: int(fold.name[4:])) for run in sorted(runs)}


def system_name(levels: Iterable[str], config: dict[str, Any]) -> str:
    """A run's folder levels less the seed's; without any, its ablation or recipe."""
    named = "/".join(level for level in levels if not re.fullmatch(r"seed_\d+", level))
    return named or config.get("ablation") or config["recipe"]


def failure_note(fold: Path) -> Path:
    """A sweep writes it, and only the job's success removes it: a killed job cannot speak."""
    return fold.with_name(f".{fold.name}.unfinished")


def unfinished_folds(root: Path) -> list[Path]:
    notes = root.glob(f"**/{failure_note(Path('fold*')).name}")
    folds = (note.with_name(note.stem.removeprefix(".")) for note in notes)
    return sorted(fold for fold in folds if not (fold / METRICS).is_file())


def join(parts: list[Predictions]) -> Predictions:
    return Predictions(
        pd.concat([part.studies for part in parts], ignore_index=True),
        pd.concat([part.boxes for part in parts], ignore_index=True),
    )


def _as_literal(config: dict[str, Any]) -> dict[str, Any]:
    """A path with ${ in it must not turn into an interpolation."""
    return {k: v.replace("${", r"\${") if isinstance(v, str) else v for k, v in config.items()}


def _read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.rename(columns=lambda column: column.removeprefix("'"))
    for column, cells in table.items():
        is_number = column in _NUMBERS
        table[column] = (
            cells.mask(cells == "").astype(float) if is_number else cells.str.removeprefix("'")
        )
    return table
