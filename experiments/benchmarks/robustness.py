"""Whether a model gives the same answers on images that lie or look another way, or alone."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.errors import InputError
from datamodules.geometry.excerpts import Excerpt
from datamodules.images.image import Image, View
from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import from_array
from datamodules.storage.sheets import write_sheet
from experiments.benchmarks.alterations import ALTERATIONS
from experiments.results.models import bundle_folders
from lightning_modules.bundle import load_bundle
from lightning_modules.evaluation.metrics import study_metrics
from lightning_modules.inference.model import Model

UNALTERED = "unaltered"


def report(source: str, data: Path, out: Path | None) -> None:
    """Each study is answered by the first of the folds that has not learnt from it."""
    if out is not None and out.exists():
        raise InputError(f"{out} exists. Choose another --out.")
    cohort, rows, answered = load_cohort(data, None), [], set[str]()
    for model in map(load_bundle, bundle_folders(source)):
        model.require_localizer()
        seen = cohort.images.path.map(cohort.fingerprints).map(model.has_seen)
        patients = cohort.images.patient
        new = cohort.images[~patients.isin(patients[seen]) & ~cohort.images.study.isin(answered)]
        answered.update(new.study)
        rows += _answers(model, cohort, new)
    if not rows:
        raise InputError(f"{source} has learnt from every study in {data}. Name another cohort.")
    answers = pd.DataFrame(rows).astype({"p_fracture": float, "decision": "Int64"})
    if out is not None:
        write_sheet(answers, out)
    print(f"{len(answered)} {'SYNTHETIC ' if cohort.synthetic else ''}studies")
    print(compare(answers).round(3).to_string())


def compare(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each alteration. `answers` has one for each study and alteration."""
    parts = {name: part.set_index("study") for name, part in answers.groupby("images", sort=False)}
    rows = {}
    for name, part in parts.items():
        plain = parts[UNALTERED].loc[part.index]  # not every study has every view
        metrics, moves = (
            study_metrics(part.reset_index()),
            (part.p_fracture - plain.p_fracture).abs(),
        )
        rows[name] = {
            "AUC": metrics["auc"],
            "sensitivity": metrics["sensitivity"],
            "specificity": metrics["specificity"],
            "not assessed": metrics["not_assessed"],
            "same decision": (part.decision.fillna(-1) == plain.decision.fillna(-1)).mean(),
            "median move of p": moves.median(),
            "largest move of p": moves.max(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _answers(model: Model, cohort: Cohort, images: pd.DataFrame) -> list[dict]:
    def altered(rows: pd.DataFrame) -> Iterator[tuple[str, list[Image]]]:
        plain = [
            Image(Excerpt.whole(cohort.store[path]).pixels, View(view), side=side or "")
            for path, view, side in zip(rows.path, rows.view, rows.side, strict=True)
        ]
        yield UNALTERED, plain
        for name, alter in ALTERATIONS.items():
            yield name, [replace(i, pixels=from_array(np.array(alter(i.pixels)))) for i in plain]
        for view in model.members[0].method.views:
            if alone := [image for image in plain if image.view == view]:
                yield f"{view} alone", alone

    def answer_study(study: tuple[str, pd.DataFrame]) -> list[dict]:
        name, rows = study
        answers = {
            how: model.assess(shown).decided(model.thresholds) for how, shown in altered(rows)
        }
        return [
            {
                "study": name,
                "images": how,
                "status": answer.status.value,
                "p_fracture": answer.p_fracture,
                "decision": answer.decision,
                "fractured": rows.fractured.iloc[0],
            }
            for how, answer in answers.items()
        ]

    studies = map_in_threads(answer_study, list(images.groupby("study")), "Altering studies")
    return [row for rows in studies for row in rows]
