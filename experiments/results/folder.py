"""A fold's result folder: what is in it, and how it is written and read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from datamodules.storage.sheets import write_sheet
from datamodules.storage.versioned import read_versioned_json, write_versioned_json
from lightning_modules.evaluation.tables import (
    BOX_COLUMNS,
    STUDY_COLUMNS,
    Predictions,
    Thresholds,
    Truth,
)
from lightning_modules.upgrades.results import upgrade_result

FORMAT_VERSION = 3
CONFIG, METRICS, REPORT, DETAILS = "config.yaml", "metrics.json", "report.html", "details"
COCO, MODEL = "boxes.coco.json", "model"
PREDICTIONS, BOXES = "predictions.csv", "boxes.csv"
_TEST_METRICS = ("stage1", "study", "study_assessed_only", "boxes", "true_crops", "subgroups")
# By table, since the cohort's own columns may have any name.
_STUDY_NUMBERS = ("p_fracture", "decision", "fractured")
_BOX_NUMBERS = (*ROTATED_COLUMNS, "score")
_IMAGE_NUMBERS = (*UPRIGHT_COLUMNS, "fractured", "fold")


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

    @property
    def fold(self) -> int:
        return self.metrics["fold"]

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.metrics["thresholds"])

    @property
    def tested(self) -> bool:
        return self.metrics.get("tested", True)

    def untested(self) -> "FoldResult":
        """Without anything of the test fold."""
        metrics = {key: value for key, value in self.metrics.items() if key not in _TEST_METRICS}
        images = self.truth.images[self.truth.images.fold != self.fold]
        truth = Truth(images, self.truth.fractures[self.truth.fractures.path.isin(images.path)])
        nothing = no_predictions()
        return FoldResult(
            self.config, {**metrics, "tested": False}, truth, nothing, self.validation, nothing
        )


def no_predictions() -> Predictions:
    return Predictions(
        pd.DataFrame(columns=STUDY_COLUMNS).astype({"p_fracture": float}),
        pd.DataFrame(columns=BOX_COLUMNS).astype({"score": float}),
    )


def write_result(result: FoldResult, folder: Path) -> None:
    OmegaConf.save(_as_literal(result.config), folder / CONFIG)
    write_versioned_json(folder / METRICS, result.metrics, FORMAT_VERSION)

    def studies(predictions: Predictions) -> pd.DataFrame:
        table = result.truth.labelled(predictions.decided(result.thresholds))
        return table[[*table.columns.drop("reason"), "reason"]]

    tables = {
        f"{DETAILS}/validation_predictions.csv": studies(result.validation),
        f"{DETAILS}/validation_boxes.csv": result.validation.boxes,
        f"{DETAILS}/truth_images.csv": result.truth.images,
        f"{DETAILS}/truth_fractures.csv": result.truth.fractures,
    }
    if result.tested:
        tables |= {
            PREDICTIONS: studies(result.test),
            BOXES: result.test.decided(result.thresholds).boxes,
            f"{DETAILS}/test_boxes.csv": result.test.boxes,
            f"{DETAILS}/true_crop_predictions.csv": studies(result.true_crops),
            f"{DETAILS}/true_crop_boxes.csv": result.true_crops.boxes,
        }
    if len(result.members.columns) > 1:
        tables[f"{DETAILS}/members.csv"] = result.members
    (folder / DETAILS).mkdir(exist_ok=True)
    for name, table in tables.items():
        write_sheet(table, folder / name)


def read_result(folder: Path) -> FoldResult:
    version, metrics = read_versioned_json(folder / METRICS, FORMAT_VERSION)
    details = folder / DETAILS

    def predictions(part: str) -> Predictions:
        if part != "validation" and not metrics.get("tested", True):
            return no_predictions()
        studies = folder / PREDICTIONS if part == "test" else details / f"{part}_predictions.csv"
        boxes = details / f"{part}_boxes.csv"
        return Predictions(_read_table(studies, _STUDY_NUMBERS), _read_table(boxes, _BOX_NUMBERS))

    try:
        config: Any = OmegaConf.to_container(OmegaConf.load(folder / CONFIG), resolve=True)
        config, metrics = upgrade_result(version, config, metrics)
        members = details / "members.csv"
        return FoldResult(
            config,
            metrics,
            Truth(
                _read_table(details / "truth_images.csv", _IMAGE_NUMBERS),
                _read_table(details / "truth_fractures.csv", _BOX_NUMBERS),
            ),
            predictions("test"),
            predictions("validation"),
            predictions("true_crop"),
            _read_table(members, ()) if members.exists() else pd.DataFrame(),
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


def group_name(config: dict[str, Any]) -> str:
    """In W&B, for all folds and seeds. From the settings: a folder's name may be the cohort's."""
    levels = [config.get("ablation"), *config["sweep_folder"].split("/")]
    named = [level for level in levels if level and not re.fullmatch(r"(.+\.)?seed_\d+", level)]
    return "/".join(dict.fromkeys(named)) or config["recipe"]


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


def _read_table(path: Path, numbers: tuple[str, ...]) -> pd.DataFrame:
    kinds = defaultdict[str, type](lambda: str, dict.fromkeys(numbers, float))
    blanks = {column: [""] for column in numbers}
    table = pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=blanks)
    for column in table.columns.difference(numbers):
        table[column] = table[column].str.removeprefix("'")
    return table.rename(columns=lambda column: column.removeprefix("'"))
