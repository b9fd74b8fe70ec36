"""One study, from its files to its answer, its overlay and its DICOM output."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset

from datamodules.cohort.studies import Status
from datamodules.errors import InputError
from datamodules.images.image import Image, View
from datamodules.images.radiograph import dicom_header, fingerprint, image_from
from datamodules.images.study_checks import checked_study
from datamodules.importers.new_studies import NewStudy
from experiments.prediction.dicom_out import encode_dicom
from experiments.reporting.overlay import draw_overlay
from lightning_modules.inference.answers import Answer
from lightning_modules.inference.card import SYNTHETIC
from lightning_modules.inference.model import Model

OVERLAYS, DICOM = "overlays", "dicom"


@dataclass
class Outcome:
    """It holds no pixels, so that memory does not grow with the folder."""

    study: NewStudy
    answer: Answer
    causes: list[str]  # why the study or an image of it was not assessed, without any name
    overlay: str = ""  # its path in the output folder
    seen: bool = False  # the model learnt from one of its images
    notes: list[str] = field(default_factory=list)


def answer_study(model: Model, study: NewStudy, folder: Path, stem: str, dicom: bool) -> Outcome:
    """Write the study's own files into `folder`, under names that start with `stem`."""
    images, headers = _read(study)
    cause, reason = _obstacle(study)
    if not cause:
        try:
            images = checked_study(images, [file.name for file in study.files], study.side)
        except InputError as error:
            cause, reason = "files that contradict each other", str(error)
    if cause:
        outcome = Outcome(study, Answer(Status.NOT_ASSESSED, reason), [cause])
        if images:  # drawn without the reason, since that names files
            _write_overlay(outcome, images, Answer(Status.NOT_ASSESSED, cause), (), folder, stem)
        return outcome  # it may mix patients, so no DICOM is filed under one of them

    answer = _with_undecided(model.assess(images).decided(model.thresholds), study)
    boxes_only = [replace(marks, heat_maps=(), lines={}) for marks in answer.images]
    outcome = Outcome(study, replace(answer, images=boxes_only, members={}), _causes(answer, study))
    outcome.seen = any(model.has_seen(fingerprint(image.pixels)) for image in images)
    overlay = _write_overlay(outcome, images, answer, caveats(model), folder, stem)
    if dicom and any(header is not None for header in headers):
        try:
            files = encode_dicom(headers, images[0].side, answer, overlay, caveats(model))
        except Exception as error:  # pydicom parses a header lazily, with errors of many classes
            outcome.notes.append(f"No DICOM output for {study.name}: {error}.")
        else:
            (folder / DICOM).mkdir(exist_ok=True)
            for kind, content in files.items():
                (folder / DICOM / f"{stem}-{kind}.dcm").write_bytes(content)
    return outcome


def caveats(model: Model) -> tuple[str, ...]:
    """What of the card must stand beside every answer, also one that is seen on its own."""
    return (SYNTHETIC, *model.card.notes) if model.card.synthetic else tuple(model.card.notes)


def _read(study: NewStudy) -> tuple[list[Image], list[Dataset | None]]:
    """Those that can be read. Each file gets its size, or its error."""
    images, headers = [], []
    for file in (file for file in study.files if not file.error):
        try:
            header = dicom_header(file.file)
            image = image_from(file.file, header)
        except InputError as error:
            file.error = str(error)
            continue
        file.size = image.pixels.shape[1], image.pixels.shape[0]
        # Pairing has weighed the sheet, the tags and the folders.
        view = View(file.view) if file.view else None
        images.append(replace(image, view=view, side=file.tagged_side, patient=file.tagged_patient))
        headers.append(header)
    return images, headers


def _obstacle(study: NewStudy) -> tuple[str, str]:
    """Why the model is not asked, if so: the kind of cause, and the reason in full."""
    if errors := [file.error for file in study.files if file.error]:
        return "a file that cannot be read", " ".join(errors)
    if study.contradiction:
        return "files that contradict each other", study.contradiction
    if not study.files:
        reasons = list(dict.fromkeys(file.error or file.left_out for file in study.left_out))
        return _kind(study.left_out[0].left_out), "; ".join(reasons)
    return "", ""


def _with_undecided(answer: Answer, study: NewStudy) -> Answer:
    """An image that may show this wrist, and was not assessed, makes the answer partial."""
    reasons = [f"an image is left out ({kind})" for kind in dict.fromkeys(_undecided(study))]
    if not reasons:
        return answer
    status = Status.PARTIAL if answer.status == Status.OK else answer.status
    return replace(answer, status=status, reason="; ".join(filter(None, [answer.reason, *reasons])))


def _causes(answer: Answer, study: NewStudy) -> list[str]:
    unused = [marks.note or answer.reason for marks in answer.images if not marks.used]
    if not unused and answer.status == Status.SINGLE_VIEW:
        unused = ["only one view was given"]
    return list(dict.fromkeys([*unused, *_undecided(study)]))


def _undecided(study: NewStudy) -> list[str]:
    return [_kind(file.left_out) for file in study.left_out if file.undecided]


def _kind(left_out: str) -> str:
    return left_out.partition(":")[0]


def _write_overlay(
    outcome: Outcome,
    images: list[Image],
    shown: Answer,
    notes: tuple[str, ...],
    folder: Path,
    stem: str,
) -> np.ndarray:
    overlay = draw_overlay([image.pixels for image in images], shown, notes)
    outcome.overlay = f"{OVERLAYS}/{stem}.png"
    # A third of OpenCV's time, and a smaller file.
    png = imagecodecs.png_encode(overlay, level=1, filter=imagecodecs.PNG.FILTER.UP)
    (folder / outcome.overlay).write_bytes(png)
    return overlay
