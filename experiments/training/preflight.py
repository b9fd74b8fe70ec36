"""All that can stop a fold, checked before anything trains."""

import logging

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.cohort.listing import excerpt_of, labelled_bone
from datamodules.errors import InputError
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.images.image import View
from experiments.training.fold_state import load_fold
from experiments.training.initial import Start, starting_point
from experiments.training.inputs import own_parts
from experiments.training.settings import RunSettings
from lightning_modules.inference.views import contradicts
from lightning_modules.stage1.spec import LocalizerKind

_MAX_MISSED_SHARE = 0.1
log = logging.getLogger(__name__)


def check_job(settings: RunSettings) -> None:
    """For a sweep, before its jobs start. It also fetches the weights: nodes may be offline."""
    check_fold(*load_fold(settings))


def check_fold(settings: RunSettings, cohort: Cohort) -> Start:
    unlabelled = cohort.part(Part.TRAIN)[UPRIGHT_COLUMNS].dropna().empty
    if unlabelled and settings.localizer != LocalizerKind.WRIST:
        raise InputError(
            f"The training set of fold {settings.fold} has no bone box. Label some images, or pass "
            "finder=builtin localizer=wrist."
        )
    if settings.finder != "none":
        _check_wrists(cohort)
    if settings.stage2:
        own_parts(settings.stage2)
    return starting_point(settings, cohort)


def _check_wrists(cohort: Cohort) -> None:
    """Only the training and validation images are looked at."""
    known, missed, unused, swapped = cohort.known(), [], [], []
    rows = known[["view", "path", *UPRIGHT_COLUMNS]]
    for row in rows.itertuples():
        excerpts, bone = cohort.store.excerpts(row.path), labelled_bone(row)
        if bone is not None and excerpt_of(bone, excerpts) is None:
            missed.append(row.path)
        elif not excerpts:
            unused.append(row.path)
        elif (
            len(excerpts) == 1
            and (wrist := excerpts[0].wrist)
            and contradicts(View(row.view), wrist)
        ):
            swapped.append(f"{row.path} is stated as {row.view}, but shows {wrist.view}")
    labelled = len(rows.dropna())
    if len(missed) > _MAX_MISSED_SHARE * labelled:
        heading = (
            f"The finder sees no wrist at {len(missed)} of the {labelled} labelled bones. If they "
            "are not in wrists, pass finder=none. Otherwise check the boxes of:"
        )
        raise InputError("\n  ".join([heading, *missed]))
    if missed:
        log.info("The finder misses these labelled bones, which still train: %s", ", ".join(missed))
    if unused:
        log.info("These images do not train, as the finder sees no wrist: %s", ", ".join(unused))
    if swapped:
        log.info("\n  ".join(["Check the view of these images:", *swapped]))
