"""A methods paragraph, from what a run stored of its settings and its training."""

from typing import Any

from experiments.reporting.settings import Columns
from experiments.results.pooling import PooledRun
from experiments.results.tuning import TUNED, Rankings
from lightning_modules.evaluation.statistics import RESAMPLES

_OPTIMIZERS = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW"}
_STATISTICS = (
    "A study that could not be assessed counted as a wrong decision and took the worst rank in the "
    "AUC. All intervals are at the 95% level and allow for several studies per patient. Those of "
    "proportions are Clopper-Pearson intervals on the effective sample size (Korn and Graubard). "
    "That of the AUC is a score interval on Hanley and McNeil's variance, raised to the clustered "
    "DeLong variance where that was larger. Calibration was described by its slope, its intercept "
    "and a LOWESS curve, and clinical value by a decision curve."
)
_COMPARISONS = (
    "Systems were compared on the same studies by DeLong's test and McNemar's exact test, with "
    f"Holm's correction; differences in AUC have intervals from {RESAMPLES:,} resamples of the "
    "patients."
)


def methods_text(
    name: str, run: PooledRun, columns: Columns, rankings: Rankings, compared: bool
) -> str:
    sentences = [_data(run)]
    if run.external:
        sentences.append(
            f"The model ({name}) was applied with its stored calibration and thresholds, which "
            "were not refitted. No image was among those that it records having trained on."
        )
    else:
        sentences += [_folds(run), *_systems(name, run, rankings), _thresholds(run)]
    sentences.append(_STATISTICS)
    if compared:
        sentences.append(_COMPARISONS)
    if count := len(columns.readers):
        sentences.append(
            f"The model was compared with {_counted(count, 'reader')} on the studies that each had "
            "called, by McNemar's exact test with Holm's correction, and by Cohen's kappa."
        )
    if version := _values(run, "metrics", "version"):
        sentences.append(f"The software was scaphoid {version}.")
    return " ".join(filter(None, sentences))


def _data(run: PooledRun) -> str:
    studies, images = run.studies, run.truth.images_of(run.studies)
    kind = "SYNTHETIC studies" if run.first.metrics["synthetic"] else "studies"
    return (
        f"We analysed {len(studies):,} {kind} of {studies.patient.nunique():,} patients "
        f"({len(images):,} radiographs), of which {int(studies.fractured.sum()):,} were labelled "
        "fractured. [State the source of the data and the reference standard.]"
    )


def _folds(run: PooledRun) -> str:
    total = len(run.folds) + len(run.missing_folds)
    tested = f"; the results are from {len(run.folds)} of them" if run.missing_folds else ""
    return (
        f"Patients were split into {total} folds{tested}. Each study was tested by a model that "
        "had not trained on its patient, and the folds' answers were pooled."
    )


def _systems(name: str, run: PooledRun, rankings: Rankings) -> list[str]:
    if name != TUNED or not rankings:
        return _training(run)
    chosen: dict[str, PooledRun] = {}
    for best, *_ in (rankings[fold] for fold in run.folds):
        own = chosen.setdefault(best.system, PooledRun(run.folder, {}))
        own.results[best.folder] = best.result
    tried = {candidate.system for ranking in rankings.values() for candidate in ranking}
    sentences = [
        f"Of {len(tried)} settings, each fold took the one with the best AUC on its own validation "
        "studies, which makes the cross-validation nested."
    ]
    said: set[str] = set()
    for system, own in chosen.items():
        folds = "Folds" if len(own.folds) > 1 else "Fold"
        sentences.append(f"{folds} {', '.join(map(str, own.folds))} took {system}.")
        sentences += [sentence for sentence in _training(own) if sentence not in said]
        said.update(sentences)
    return sentences


def _training(run: PooledRun) -> list[str]:
    config = run.first.config
    sentences = [_localizer(run)]
    if combined := config.get("combined"):
        return [
            f"The answers of the recipes {config['recipe'].replace('+', ' and ')} were combined by "
            f"the rule “{_values(run, 'metrics', 'training', 'rule') or combined['rule']}”."
        ]
    if config.get("init"):
        sentences.append("Training started from an earlier model.")
    if stage2 := config.get("stage2"):
        sentences += _network(run, stage2)
    elif texture := config.get("texture"):
        sentences.append(
            f"Fractures were classified from texture maps ({', '.join(texture['maps'])}) of the "
            f"views {', '.join(run.views)}."
        )
    return sentences


def _localizer(run: PooledRun) -> str:
    config = run.first.config
    finder = config.get("finder") == "builtin"
    if config["localizer"] == "annotated":
        return "The bone was cropped from its labelled box, so its localisation was not tested."
    if config["localizer"] == "wrist":
        return "A pretrained wrist finder gave the region to classify."
    detector = "a Faster R-CNN" if config["localizer"] == "faster_rcnn" else "a one-stage detector"
    start = "A pretrained wrist finder posed each wrist, and the" if finder else "The"
    details = ""
    if stage1 := config.get("stage1"):
        details = f" ({stage1['backbone']}; {_schedule(run, 'stage1')})"
    return f"{start} bone was located by {detector}{details}."


def _network(run: PooledRun, stage2: dict[str, Any]) -> list[str]:
    architecture = stage2["architecture"]
    size = _values(run, "metrics", "training", "crop_size")
    weights = {"pretrained": "pretrained", "random": "randomly initialised"}
    start = "" if run.first.config.get("init") else weights.get(stage2["weights"], "pretrained")
    fusion = f"fused by the {architecture.get('head', 'paper')} head"
    networks = stage2.get("networks", 1)
    sentences = [
        f"Crops{f' of {size} px' if size else ''} from the views {', '.join(run.views)} were "
        f"encoded by a {f'{start} ' if start else ''}{architecture['backbone']} and "
        f"{fusion if architecture['fusion'] else 'classified one by one'}"
        f"{', with rotated boxes for the fracture' if stage2['boxes'] else ''} "
        f"({_schedule(run, 'stage2')}; seed {run.seed})."
    ]
    if networks > 1:
        sentences.append(f"The answers of {networks} such networks were averaged.")
    if stage2.get("mirror"):
        sentences.append("Each answer was averaged with that on the mirror images.")
    if joined := sum(r.metrics["training"].get("builtin", False) for r in run.results.values()):
        sentences.append(
            f"In {joined} of {len(run.folds)} folds, as their validation studies favoured, the "
            "logit was averaged with that of a wrist fracture model pretrained on FracAtlas."
        )
    if inner := stage2.get("inner_folds"):
        sentences.append(f"Validation answers came from {inner} inner folds, split by patient.")
    return sentences


def _schedule(run: PooledRun, stage: str) -> str:
    schedule = run.first.config[stage]["schedule"]
    steps = _values(run, "metrics", "training", "steps") if stage == "stage2" else ""
    if steps := steps or schedule["steps"]:
        length = f"{steps} steps"
    else:
        length = f"{schedule['epochs']:g} epochs and at least {schedule['min_steps']} steps,"
    return (
        f"{_OPTIMIZERS.get(schedule['optimizer'], schedule['optimizer'])}, learning rate "
        f"{schedule['learning_rate']:g}, {length} with batches of "
        f"{schedule['batch_size']}"
    )


def _thresholds(run: PooledRun) -> str:
    target = _values(run, "config", "sensitivity")
    calibrated = "Probabilities were calibrated by Platt scaling, and the"
    if _values(run, "metrics", "version") == "0.1.0":  # which did not calibrate
        calibrated = "The"
    aim = f"a sensitivity of {target}" if target else "the best Youden index"
    one_class = sum(
        result.truth.labels(result.validation.studies.dropna(subset="p_fracture")).nunique() < 2
        for result in run.results.values()
    )
    but = f" (but in {_counted(one_class, 'fold')}, where they lacked a class)" if one_class else ""
    return (
        f"{calibrated} threshold was set for {aim}, on held-out patients outside the test "
        f"fold{but}. A predicted box was a hit from "
        f"an IoU of {run.first.config['hit_iou']:g} on."
    )


def _values(run: PooledRun, part: str, *keys: str) -> str:
    """What the folds' `config` or `metrics` have under these keys: one value, or several."""
    found = [getattr(result, part) for result in run.results.values()]
    for key in keys:
        found = [values[key] for values in found if values.get(key) is not None]
    distinct = sorted(set(found))
    if len(distinct) > 2:
        return f"{distinct[0]} to {distinct[-1]}"
    return " or ".join(map(str, distinct))


def _counted(count: int, noun: str) -> str:
    return f"one {noun}" if count == 1 else f"{count} {noun}s"
