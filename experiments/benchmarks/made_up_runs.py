"""Result folders with random answers, to time and to test the report without training."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from experiments.results.folder import FoldResult, write_result
from lightning_modules.evaluation.metrics import evaluate, study_metrics
from lightning_modules.evaluation.tables import BOX_COLUMNS, Predictions, Thresholds, Truth

_BONE, _FRACTURE = (0, 0, 100, 100), (50, 50, 40, 16, 20)


def write_made_up_run(
    folder: Path, studies: int, skill: float, seed: int, tested: bool = True
) -> None:
    """Five folds. `skill` is how far the two classes' scores lie apart, in deviations."""
    truth, rng = made_up_truth(studies), np.random.default_rng(seed)
    for fold, images in truth.images.groupby("fold"):
        validation = _answers(truth.images[truth.images.fold == (fold + 1) % 5], skill, rng)
        result = _result(truth, _answers(images, skill, rng), validation, tested)
        result.config.update(fold=fold, seed=seed, sweep_folder="")
        result.metrics.update(fold=fold)
        (folder / f"fold{fold}").mkdir(parents=True)
        write_result(result, folder / f"fold{fold}")


def write_made_up_external(folder: Path, studies: int, skill: float, seed: int) -> None:
    truth, rng = made_up_truth(studies), np.random.default_rng(seed)
    test, nothing = (_answers(images, skill, rng) for images in (truth.images, truth.images[:0]))
    folder.mkdir(parents=True)
    write_result(_result(truth, test, nothing, tested=True), folder)


def made_up_truth(studies: int) -> Truth:
    """Two studies a patient, with subgroups, identifiers, a binary reader and a graded one."""
    number, rng = np.repeat(np.arange(studies), 2), np.random.default_rng(0)
    fractured = (rng.random(studies) < 0.4)[number]
    seen = 2.0 * fractured + rng.normal(size=(2, studies))[:, number]
    images = pd.DataFrame(
        {
            "study": [f"S{study:05}" for study in number],
            "patient": [f"P{study // 2}" for study in number],
            "view": ["AP", "LA"] * studies,
            "path": [f"{row}.png" for row in range(2 * studies)],
            "fractured": fractured.astype(int),
            **dict(zip(UPRIGHT_COLUMNS, _BONE, strict=True)),
            "fold": number // 2 % 5,
            "cast": (fractured & (number % 3 == 0)).astype(int).astype(str),
            "age": rng.integers(18, 90, studies)[number].astype(str),
            "mrn": (771000 + number // 2).astype(str),
            "taken": [f"2031-04-0{1 + study % 3}" for study in number],
            "junior": np.where(number % 11 == 5, "", np.where(seen[0] > 1.3, "Yes", "no")),
            "senior": (np.digitize(seen[1], [0, 1, 1.6, 2.4]) + 1).astype(str),
        }
    )
    box = dict(zip(ROTATED_COLUMNS, _FRACTURE, strict=True))
    return Truth(images, images.loc[fractured, ["path"]].assign(**box))


def _result(truth: Truth, test: Predictions, validation: Predictions, tested: bool) -> FoldResult:
    thresholds, images = Thresholds(), len(truth.images)
    left_out = [{"kind": "image", "reason": "a copy of another image", "count": 7}]
    metrics = {
        "synthetic": True,
        "cohort_hash": f"made up {images}",
        "thresholds": asdict(thresholds),
        "validation": study_metrics(truth.labelled(validation.decided(thresholds))),
        "flow": {"left_out": left_out, "images": images + 6, "unlabelled": 3},
    }
    if tested:
        metrics |= evaluate(test.decided(thresholds), test.decided(thresholds), truth, 0.3)
    else:
        metrics["tested"], test = False, Predictions(test.studies[:0], test.boxes[:0])
    config = {"recipe": "made up", "localizer": "one_stage", "hit_iou": 0.3}
    return FoldResult(config, metrics, truth, test, validation, test)


def _answers(images: pd.DataFrame, skill: float, rng: np.random.Generator) -> Predictions:
    def scores(rows: pd.DataFrame) -> np.ndarray:
        return expit(rng.normal(skill * (rows.fractured - 0.5)))

    first = images.drop_duplicates("study")
    refused = np.arange(len(first)) % 50 == 7
    studies = first[["study"]].assign(
        status=np.where(refused, "not_assessed", "ok"),
        p_fracture=np.where(refused, np.nan, scores(first)),
        reason=np.where(refused, "no bone found in AP", ""),
    )
    boxes: list[pd.DataFrame] = []
    for kind, centre in [("bone", (50, 50, 100, 100, 0)), *[("fracture", _FRACTURE)] * 5]:
        drawn = dict(zip(ROTATED_COLUMNS, rng.normal(centre, 3, (len(images), 5)).T, strict=True))
        boxes.append(images.assign(kind=kind, score=scores(images) / max(len(boxes), 1), **drawn))
    return Predictions(studies, pd.concat(boxes)[BOX_COLUMNS])
