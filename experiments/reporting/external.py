"""A model's figures on another labelled cohort."""

from pathlib import Path

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.storage.outputs import check_output, output_folder
from experiments.reporting.page import write_fold_page
from experiments.reporting.summary import summary_text
from experiments.results.folder import REPORT, write_result
from experiments.results.models import find_model
from experiments.results.scoring import score_model
from experiments.training.trainer import Hardware
from lightning_modules.inference.answers import tabulate
from lightning_modules.stage1.detector import LocalizerKind


def score_external(source: Path, data: Path, out: Path, hit_iou: float, overwrite: bool) -> None:
    """The model's stored thresholds decide: the new cohort chooses nothing."""
    check_output(out, "external", overwrite)
    model, cohort = find_model(source, Hardware().device), load_cohort(data, None)
    seen = sum(map(model.has_seen, cohort.fingerprints.values()))
    if seen or cohort.content_hash == model.card.cohort_hash:
        raise InputError(
            f"{source} was trained on this cohort: it learnt from {seen} of the pictures in "
            f"{data}. Name another cohort, or use the run's out-of-fold figures."
        )
    if not model.card.cohort_hash:
        raise InputError(
            f"{source} is in format 1, which does not record its cohort, so an overlap cannot be "
            "ruled out. Name the run's folder in place of its model, or train again."
        )
    localizer = model.members[0].localizer
    config = {
        "recipe": model.card.recipe,
        "localizer": (localizer.spec.kind if localizer else LocalizerKind.ANNOTATED).value,
        "hit_iou": hit_iou,
    }
    answers, result = score_model(model, cohort, config, validation=tabulate([]))
    result.metrics["model"] = model.describe()
    with output_folder(out, "external", overwrite) as scratch:
        write_result(result, scratch)
        write_fold_page("External cohort", result, answers, cohort.pictures, scratch)
    print(summary_text(result.metrics, config), f"Report: {out / REPORT}", sep="\n")
