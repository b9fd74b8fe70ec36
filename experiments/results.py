"""A fold's result folder: what is in it, and how it is written and read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from datamodules.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.errors import InputError
from datamodules.sheets import write_sheet
from datamodules.versioned import read_versioned_json, write_versioned_json
from lightning_modules.evaluation.tables import Predictions, Thresholds, Truth

FORMAT_VERSION = 1
CONFIG, METRICS, REPORT, DETAILS = "config.yaml", "metrics.json", "report.html", "details"
COCO = "boxes.coco.json"
# Where and how a run happens, as against what it computes. The cohort counts by its hash.
_INCIDENTAL = (
    "data",
    "phantom",
    "out",
    "sweep_folder",
    "overwrite",
    "trainer.accelerator",
    "trainer.workers",
)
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

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.metrics["thresholds"])


def write_result(result: FoldResult, folder: Path) -> None:
    OmegaConf.save(_as_literal(result.config), folder / CONFIG)
    write_versioned_json(folder / METRICS, result.metrics, FORMAT_VERSION)

    def studies(predictions: Predictions) -> pd.DataFrame:
        table = predictions.decided(result.thresholds).studies
        table.insert(4, "fractured", result.truth.labels(table))
        return table

    tables = {
        "predictions.csv": studies(result.test),
        "boxes.csv": result.test.decided(result.thresholds).boxes,
        f"{DETAILS}/test_boxes.csv": result.test.boxes,
        f"{DETAILS}/validation_predictions.csv": studies(result.validation),
        f"{DETAILS}/validation_boxes.csv": result.validation.boxes,
        f"{DETAILS}/true_crop_predictions.csv": studies(result.true_crops),
        f"{DETAILS}/true_crop_boxes.csv": result.true_crops.boxes,
        f"{DETAILS}/truth_images.csv": result.truth.images,
        f"{DETAILS}/truth_fractures.csv": result.truth.fractures,
    }
    (folder / DETAILS).mkdir(exist_ok=True)
    for name, table in tables.items():
        write_sheet(table, folder / name)


def read_result(folder: Path) -> FoldResult:
    metrics = read_versioned_json(folder / METRICS, FORMAT_VERSION)

    def detail(name: str) -> pd.DataFrame:
        return _read_table(folder / DETAILS / f"{name}.csv")

    try:
        config: Any = OmegaConf.to_container(OmegaConf.load(folder / CONFIG), resolve=True)
        return FoldResult(
            config,
            metrics,
            Truth(detail("truth_images"), detail("truth_fractures")),
            Predictions(_read_table(folder / "predictions.csv"), detail("test_boxes")),
            Predictions(detail("validation_predictions"), detail("validation_boxes")),
            Predictions(detail("true_crop_predictions"), detail("true_crop_boxes")),
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is damaged ({error}). Restore it, or move it away.") from None


def differences(result: FoldResult, config: dict[str, Any], cohort_hash: str) -> list[str]:
    """How a run with `config` on that cohort would differ from a finished one."""
    old, new = (pd.json_normalize(c).iloc[0].to_dict() for c in (result.config, config))
    changed = [
        f"{key}: {old.get(key)} → {new.get(key)}"
        for key in sorted({*old, *new})
        if key.partition(".")[0] not in _INCIDENTAL
        and key not in _INCIDENTAL
        and old.get(key) != new.get(key)
    ]
    return changed + ["the cohort's contents"] * (result.metrics["cohort_hash"] != cohort_hash)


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
