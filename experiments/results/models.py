"""What `model=` can name: a bundle, a fold, or a run, whose folds make an ensemble."""

from dataclasses import replace
from pathlib import Path

from datamodules.errors import InputError
from experiments.results.folder import METRICS, MODEL, FoldResult, join, read_result, result_folders
from experiments.results.identity import check_alike
from lightning_modules.bundle import DESCRIPTION, load_bundle
from lightning_modules.evaluation.choosing import choose_thresholds
from lightning_modules.evaluation.thresholds import HeldOut
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model


def find_model(path: Path, device: str = "cpu", sensitivity: float | None = None) -> Model:
    model = _find(path, device)
    return model if sensitivity is None else model.with_sensitivity(sensitivity)


def _find(path: Path, device: str) -> Model:
    if (path / DESCRIPTION).exists() or any(path.glob("*.safetensors")):
        return load_bundle(path, device)
    runs = {path: [path]} if (path / MODEL).is_dir() else result_folders(path)
    if not runs:
        raise InputError(f"{path} holds no model. Name a bundle, a fold's folder or a run's out=.")
    if len(runs) > 1 and path not in runs:
        raise InputError(f"{path} holds several runs. Name one: {', '.join(map(str, runs))}.")
    folds = runs.get(path) or next(iter(runs.values()))
    if missing := [fold for fold in folds if not (fold / MODEL).is_dir()]:
        raise InputError(f"{missing[0]} has no {MODEL} folder. Name a run that trained one.")
    models = [load_bundle(fold / MODEL, device) for fold in folds]
    if len(folds) > 1:
        return _ensemble(models, list(map(read_result, folds)))
    if not models[0].card.cohort_hash and (folds[0] / METRICS).is_file():  # format 1
        origin = _origin([read_result(folds[0])])
        return replace(models[0], card=origin)
    return models[0]


def _ensemble(models: list[Model], results: list[FoldResult]) -> Model:
    check_alike(results)
    members, out_of_fold = [], []
    for model, result in zip(models, results, strict=True):
        calibrated, lacking = result.calibrated()
        members.append(
            replace(model.members[0], calibration=model.members[0].calibration or lacking)
        )
        out_of_fold.append(calibrated.test)
    pooled, first = join(out_of_fold), results[0]
    target = first.config.get("sensitivity")
    held_out = HeldOut.of(pooled, first.truth)
    card = replace(_origin(results), target_sensitivity=target, held_out=held_out)
    thresholds = choose_thresholds(pooled, first.truth, first.config["hit_iou"], target)
    return Model(members, thresholds, card, frozenset().union(*(model.seen for model in models)))


def _origin(results: list[FoldResult]) -> Card:
    first = results[0]
    labels = first.truth.images.groupby("study").fractured.first()
    return Card(
        synthetic=first.metrics["synthetic"],
        recipe=first.config["recipe"],
        cohort_hash=first.metrics["cohort_hash"],
        folds=tuple(result.fold for result in results),
        studies=len(labels),
        fractured=int(labels.sum()),
    )
