"""Models tested on another labelled cohort, each at its own stored thresholds."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.errors import InputError
from datamodules.storage.outputs import check_output, output_folder
from experiments.reporting.page import write_fold_page
from experiments.reporting.settings import ReportSettings, choose_columns
from experiments.reporting.study_report import EVERY_STUDY
from experiments.results.folder import REPORT, no_predictions, write_result
from experiments.results.models import find_model
from experiments.results.scoring import score_model
from lightning_modules.inference.model import Model
from lightning_modules.training.arrays import choose_device

COMMAND = "external"
_NO_NAME = re.compile(r"fold\d+(-model)?")  # it does not say of which run


def score_external(
    sources: str,
    data: Path,
    out: Path | None,
    hit_iou: float,
    parts: str | None,
    settings: ReportSettings,
) -> Path:
    """Write each model's result files, and return their folder. Several get a subfolder each."""
    named = _named_models(sources)
    if out is None:
        first = Path(next(iter(named.values()))).resolve()
        name = "+".join(named) if len(named) > 1 else first.name
        out = first.with_name(f"{name}-on-{data.resolve().name}")
    check_output(out, COMMAND, settings.overwrite)
    device = choose_device("auto")
    models = {name: find_model(source, device, parts=parts) for name, source in named.items()}
    with (
        output_folder(out, COMMAND, settings.overwrite) as scratch,
        TemporaryDirectory(dir=scratch) as cache,
    ):
        cohort = load_cohort(data, None, Path(cache), next(iter(models.values())).finder)
        choose_columns({cohort.content_hash: cohort.images}, settings)  # to fail before scoring
        for name, model in models.items():
            _refuse_overlap(model, named[name], cohort, data)
        for name, model in models.items():
            folder = scratch / name if len(models) > 1 else scratch
            folder.mkdir(exist_ok=True)
            _score(model, cohort, hit_iou, folder)
    return out


def _named_models(text: str) -> dict[str, str]:
    """Each by as much of its path's end as tells them apart."""
    sources = [text]
    if not Path(text).exists():
        sources = [str(Path(part.strip()).expanduser()) for part in text.strip("[]").split(",")]
    paths = [Path(source).resolve() for source in sources]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["-".join(path.parts[1:][-depth:]) for path in paths]
        if len(set(names)) == len(names) and not any(map(_NO_NAME.fullmatch, names)):
            return dict(zip(names, sources, strict=True))
    raise InputError(f"model={text} names one model twice.")


def _refuse_overlap(model: Model, source: str, cohort: Cohort, data: Path) -> None:
    seen = sum(map(model.has_seen, cohort.fingerprints.values()))
    if seen or cohort.content_hash == model.card.cohort_hash:
        raise InputError(
            f"{source} was trained on this cohort: it learnt from {seen} of the images in "
            f"{data}. Name another cohort, or use the run's out-of-fold results."
        )
    if not model.card.cohort_hash and not model.seen:
        raise InputError(
            f"{source} does not record what it learnt from, so an overlap cannot be "
            "ruled out. Name the run's folder in place of its model, or train again."
        )


def _score(model: Model, cohort: Cohort, hit_iou: float, folder: Path) -> None:
    config = {
        "recipe": model.card.recipe,
        "localizer": model.localizer_kind.value,
        "hit_iou": hit_iou,
    }
    answers, result = score_model(model, cohort, config, validation=no_predictions())
    result.metrics.update(model=model.describe(), model_notes=list(model.card.notes))
    write_result(result, folder)
    write_fold_page(
        "External cohort", result, answers, cohort.store.searched_by(model.finder), folder
    )
    (folder / REPORT).rename(folder / EVERY_STUDY)  # the whole report takes that name
