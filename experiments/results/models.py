"""What `model=` can name: builtin, a bundle, a fold, or a run, whose folds make an ensemble."""

from dataclasses import replace
from pathlib import Path

from datamodules.errors import InputError
from experiments.results.folder import METRICS, MODEL, FoldResult, join, read_result, result_folders
from experiments.results.identity import check_alike
from lightning_modules.assembly import share_partner
from lightning_modules.bundle import BUILTIN, BUILTIN_FOLDER, load_bundle
from lightning_modules.bundle_format import DESCRIPTION
from lightning_modules.evaluation.calibration import calibrate_on
from lightning_modules.evaluation.thresholds import HeldOut
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model
from lightning_modules.parts import import_parts


def find_model(
    source: str | Path,
    device: str = "cpu",
    sensitivity: float | None = None,
    parts: str | None = None,
) -> Model:
    """`parts` names a module of the user's that defines the model's own head or backbone."""
    if parts is not None:
        import_parts(parts)
    bundles = bundle_folders(source)
    models = [load_bundle(bundle, device) for bundle in bundles]
    model, fold = models[0], bundles[0].parent
    if len(models) > 1:
        model = _ensemble(models, [read_result(bundle.parent) for bundle in bundles])
    elif not model.card.cohort_hash and (fold / METRICS).is_file():
        model = replace(model, card=_with_origin(model.card, [read_result(fold)]))
    return model if sensitivity is None else model.with_sensitivity(sensitivity)


def bundle_folders(source: str | Path) -> list[Path]:
    path = BUILTIN_FOLDER if source == BUILTIN else Path(source)
    if (path / DESCRIPTION).exists() or any(path.glob("*.safetensors")):
        return [path]
    runs = {path: [path]} if (path / MODEL).is_dir() else result_folders(path)
    if not runs:
        raise InputError(f"{path} holds no model. Name a bundle, a fold's folder or a run's out=.")
    if len(runs) > 1 and path not in runs:
        raise InputError(f"{path} holds several runs. Name one: {', '.join(map(str, runs))}.")
    folds = runs.get(path) or next(iter(runs.values()))
    if missing := [fold for fold in folds if not (fold / MODEL).is_dir()]:
        raise InputError(f"{missing[0]} has no {MODEL} folder. Name a run that trained one.")
    return [fold / MODEL for fold in folds]


def _ensemble(models: list[Model], results: list[FoldResult]) -> Model:
    from lightning_modules.evaluation.choosing import choose_thresholds  # it imports torch

    check_alike(results)
    if untested := [result.fold for result in results if not result.tested]:
        raise InputError(
            f"An ensemble's thresholds come from its folds' test answers, and fold {untested[0]} "
            "has none. Run it again without test=false, or name one fold."
        )
    members, out_of_fold = [], []
    for model, result in zip(models, results, strict=True):
        member, test = model.members[0], result.test
        if member.calibration is None:
            line = calibrate_on(result.validation, result.truth)
            member, test = replace(member, calibration=line), test.calibrated(line)
        members.append(member)
        out_of_fold.append(test)
    pooled, first = join(out_of_fold), results[0]
    target = first.config["sensitivity"]
    card = _with_origin(models[0].card, results)
    card = replace(card, target_sensitivity=target, held_out=HeldOut.of(pooled, first.truth))
    thresholds = choose_thresholds(pooled, first.truth, first.config["hit_iou"], target)
    members = share_partner(members)
    seen = frozenset[int]().union(*(model.seen for model in models))
    return Model(models[0].finder, members, thresholds, card, seen)


def _with_origin(card: Card, results: list[FoldResult]) -> Card:
    first = results[0]
    labels = first.truth.images.groupby("study").fractured.first()
    return replace(
        card,
        recipe=first.config["recipe"],
        cohort_hash=first.metrics["cohort_hash"],
        folds=tuple(result.fold for result in results),
        studies=len(labels),
        fractured=int(labels.sum()),
    )
