"""Result folders with random answers, to time and to test the report without training."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS
from experiments.results.folder import FoldResult, write_result
from lightning_modules.evaluation.metrics import evaluate
from lightning_modules.evaluation.tables import BOX_COLUMNS, Predictions, Thresholds, Truth

_BONE, _FRACTURE = (0, 0, 100, 100), (50, 50, 40, 16, 20)


def write_made_up_run(folder: Path, studies: int, skill: float, seed: int) -> None:
    """Five folds. `skill` is how far the two classes' scores lie apart, in deviations."""
    truth, rng = _truth(studies), np.random.default_rng(seed)
    for fold, images in truth.images.groupby("fold"):
        answers = _answers(images, skill, rng)
        decided = answers.decided(Thresholds())
        metrics = {
            "fold": fold,
            "synthetic": True,
            "cohort_hash": f"made up {studies}",
            "thresholds": asdict(Thresholds()),
            **evaluate(decided, decided, truth, 0.3),
        }
        config = {"recipe": "made up", "localizer": "one_stage", "sweep_folder": "", "hit_iou": 0.3}
        result = FoldResult(
            config | {"fold": fold, "seed": seed}, metrics, truth, answers, answers, answers
        )
        (folder / f"fold{fold}").mkdir(parents=True)
        write_result(result, folder / f"fold{fold}")


def _truth(studies: int) -> Truth:
    number, rng = np.repeat(np.arange(studies), 2), np.random.default_rng(0)
    fractured = (rng.random(studies) < 0.4)[number]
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
        }
    )
    box = dict(zip(ROTATED_COLUMNS, _FRACTURE, strict=True))
    return Truth(images, images.loc[fractured, ["path"]].assign(**box))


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
