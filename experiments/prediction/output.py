"""A model applied to new studies, one at a time, and the folder that this writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from pydicom import Dataset
from tqdm import tqdm

from datamodules.cohort.studies import Status
from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.radiograph import decode_radiograph, dicom_header, fingerprint
from datamodules.images.store import read_ahead
from datamodules.importers.new_studies import Intake, NewStudy
from datamodules.importers.writer import UNDECIDED, undecided_table
from datamodules.storage.sheets import write_sheet
from experiments.reporting.overlay import draw_overlay, verdict
from experiments.reporting.templates import render
from experiments.results.folder import BOXES, PREDICTIONS, REPORT
from lightning_modules.inference.answers import Answer, Marks, NamedAnswer, tabulate
from lightning_modules.inference.model import Model

FILES, NOTES, OVERLAYS, DICOM = "files.csv", "notes.txt", "overlays", "dicom"
_NOTES_SHOWN = 3


@dataclass
class _Outcome:
    study: NewStudy
    answer: Answer
    overlay: str = ""  # its path in the output folder
    seen: bool = False  # the model learnt from one of its pictures
    notes: list[str] = field(default_factory=list)


@dataclass
class _Loaded:
    pixels: dict[View, np.ndarray]
    headers: dict[View, Dataset]
    fault: str


def predict_into(folder: Path, model: Model, intake: Intake, dicom: bool) -> list[str]:
    """Write everything, and return a summary for the terminal."""
    (folder / OVERLAYS).mkdir()
    loaded = tqdm(
        read_ahead(_load, intake.studies), "Predicting", len(intake.studies), delay=2, mininterval=2
    )
    outcomes = [
        _answer(model, study, pictures, folder, _file_stem(number, study.name), dicom)
        for number, (study, pictures) in enumerate(zip(intake.studies, loaded, strict=True), 1)
    ]
    named = [
        NamedAnswer(o.study.name, {v: p.name for v, p in o.study.pictures.items()}, o.answer)
        for o in outcomes
    ]
    predictions = tabulate(named).decided(model.thresholds)
    write_sheet(predictions.studies, folder / PREDICTIONS)
    write_sheet(predictions.boxes, folder / BOXES)
    files = [*_file_rows(outcomes), *((name, "", "", why, "") for name, why in intake.passed_over)]
    columns = ["path", "study", "view", "reason", "overlay"]
    write_sheet(pd.DataFrame(sorted(files), columns=columns), folder / FILES)
    undecided = [
        picture for study in intake.studies for picture in study.others if picture.undecided
    ]
    if undecided:
        write_sheet(undecided_table(undecided), folder / UNDECIDED)

    notes = [*intake.notes, *(note for outcome in outcomes for note in outcome.notes)]
    if len(notes) > _NOTES_SHOWN:
        (folder / NOTES).write_text("\n".join(notes) + "\n", encoding="utf-8")
        notes[_NOTES_SHOWN:] = [f"{NOTES} has {len(notes) - _NOTES_SHOWN} more such notes."]
    if undecided:
        notes.append(
            f"Pictures with no view or side: {len(undecided)}. "
            f"Fill in a copy of {UNDECIDED}, and pass it as sheet=."
        )
    if seen := sum(outcome.seen for outcome in outcomes):
        notes.append(f"Studies that the model learnt from, so that their answers flatter: {seen}.")
    decisions = [outcome.answer.decision for outcome in outcomes]
    counts = (
        f"Studies: {len(outcomes)}. Fracture suspected: {decisions.count(True)}. "
        f"No fracture found: {decisions.count(False)}. Not assessed: {decisions.count(None)}."
    )
    assessed = [outcome for outcome in outcomes if outcome.answer.p_fracture is not None]
    render(
        "predictions.html.jinja",
        folder / REPORT,
        title="Predictions",
        counts=counts,
        notes=notes,
        card=model.describe(),
        verdict=verdict,
        assessed=sorted(assessed, key=lambda outcome: -(outcome.answer.p_fracture or 0)),
        not_assessed=[outcome for outcome in outcomes if outcome.answer.p_fracture is None],
    )
    return [counts, *notes]


def _load(study: NewStudy) -> _Loaded:
    loaded = _Loaded({}, {}, study.fault)
    for view, picture in study.pictures.items():
        try:
            header = dicom_header(picture.file)
            loaded.pixels[view] = decode_radiograph(picture.file, header)
            loaded.headers |= {} if header is None else {view: header}
        except InputError as error:
            picture.error = str(error)
            loaded.fault = loaded.fault or picture.error
    return loaded


def _answer(
    model: Model, study: NewStudy, loaded: _Loaded, folder: Path, stem: str, dicom: bool
) -> _Outcome:
    answer = Answer(Status.NOT_ASSESSED, loaded.fault)
    if not loaded.fault:
        answer = model.assess(loaded.pixels, study.side).decided(model.thresholds)
    if loaded.fault and not loaded.pixels:
        return _Outcome(study, answer)
    # Drawn without the reason for a bad file, since that holds its path.
    shown = replace(answer, reason="its files cannot be used") if loaded.fault else answer
    overlay = draw_overlay(loaded.pixels, shown)
    boxes_only = {view: Marks(marks.bones, marks.fractures) for view, marks in answer.marks.items()}
    outcome = _Outcome(
        study, replace(answer, marks=boxes_only, members={}), f"{OVERLAYS}/{stem}.png"
    )
    outcome.seen = any(model.has_seen(fingerprint(p)) for p in loaded.pixels.values())
    cv2.imencode(".png", cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR))[1].tofile(
        folder / outcome.overlay
    )
    # A study whose files are at fault may mix patients, and must not be filed under one of them.
    if dicom and loaded.headers and not loaded.fault:
        from experiments.prediction.dicom_out import write_dicom  # slow to import

        (folder / DICOM).mkdir(exist_ok=True)
        try:
            write_dicom(loaded.headers, study.side, answer, overlay, folder / DICOM / stem)
        except Exception as error:  # pydicom parses a header lazily, with errors of many classes
            for written in (folder / DICOM).glob(f"{stem}-*"):
                written.unlink()
            outcome.notes.append(f"No DICOM output for {study.name}: {error}.")
    return outcome


def _file_stem(number: int, name: str) -> str:
    """The number keeps apart names that differ only in what a file name cannot hold."""
    return f"{number:04}-{re.sub(r'[^A-Za-z0-9-]+', '_', name)[:60]}"


def _file_rows(outcomes: list[_Outcome]) -> Iterator[tuple[str, ...]]:
    for outcome in outcomes:
        for picture in [*outcome.study.pictures.values(), *outcome.study.others]:
            why = picture.error or picture.left_out
            yield (
                picture.name,
                outcome.study.name,
                picture.view,
                why,
                "" if why else outcome.overlay,
            )
