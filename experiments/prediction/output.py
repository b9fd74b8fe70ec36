"""A model applied to new studies, one on each core, and the folder that this writes."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path

import cv2
import pandas as pd

from datamodules.cohort.coco_export import write_boxes
from datamodules.images.parallel import map_in_threads
from datamodules.importers.new_studies import Intake
from datamodules.importers.writer import UNDECIDED, undecided_table
from datamodules.storage.sheets import write_sheet
from experiments.prediction.outcome import OVERLAYS, Outcome, answer_study, caveats
from experiments.prediction.summary import Summary, summarize
from experiments.reporting.overlay import verdict
from experiments.reporting.templates import render
from experiments.results.folder import BOXES, COCO, PREDICTIONS, REPORT
from lightning_modules.inference.answers import Marks, NamedAnswer, tabulate
from lightning_modules.inference.model import Model

FILES, NOTES = "files.csv", "notes.txt"
_FILE_COLUMNS = ["path", "study", "view", "reason", "overlay", "view_from"]
_NOTES_SHOWN = 3


def predict_into(folder: Path, model: Model, intake: Intake, dicom: bool) -> Summary:
    (folder / OVERLAYS).mkdir()

    def answer(number: int) -> Outcome:
        study = intake.studies[number]
        return answer_study(model, study, folder, _file_stem(number + 1, study.name), dicom)

    with one_thread_a_study():
        outcomes = map_in_threads(answer, range(len(intake.studies)), "Predicting")
    _write_tables(folder, model, outcomes, intake)
    notes = [*intake.notes, *(note for outcome in outcomes for note in outcome.notes)]
    summary = summarize(outcomes, [*_ask_about_images(folder, intake), *_capped(folder, notes)])
    assessed = [outcome for outcome in outcomes if outcome.answer.p_fracture is not None]
    render(
        "predictions.html.jinja",
        folder / REPORT,
        title="Predictions",
        summary=summary,
        card=model.describe(),
        card_notes=caveats(model),
        verdict=verdict,
        assessed=sorted(assessed, key=lambda outcome: -(outcome.answer.p_fracture or 0)),
        not_assessed=[outcome for outcome in outcomes if outcome.answer.p_fracture is None],
    )
    return summary


@contextmanager
def one_thread_a_study() -> Iterator[None]:
    """A library that splits a sum over threads gives answers that depend on their number."""
    with ExitStack() as restore:
        restore.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        if torch := sys.modules.get("torch"):  # imported only by a model that needs it
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


def _file_stem(number: int, name: str) -> str:
    """The number keeps apart names that differ only in what a file name cannot hold."""
    return f"{number:04}-{re.sub(r'[^A-Za-z0-9-]+', '_', name)[:60]}"


def _write_tables(folder: Path, model: Model, outcomes: list[Outcome], intake: Intake) -> None:
    named = [
        NamedAnswer(outcome.study.name, [file.name for file in outcome.study.files], outcome.answer)
        for outcome in outcomes
    ]
    predictions = tabulate(named).decided(model.thresholds)
    write_sheet(predictions.studies, folder / PREDICTIONS)
    write_sheet(predictions.boxes, folder / BOXES)
    readable = (file for study in intake.studies for file in study.files if not file.error)
    write_boxes(predictions.boxes, {file.name: file.size for file in readable}, folder / COCO)
    rows = [row for outcome in outcomes for row in _file_rows(outcome)]
    rows += [(name, "", "", why, "", "") for name, why in intake.passed_over]
    write_sheet(pd.DataFrame(sorted(rows), columns=_FILE_COLUMNS), folder / FILES)


def _file_rows(outcome: Outcome) -> Iterator[tuple[str, ...]]:
    study, answer = outcome.study, outcome.answer
    for file, found in zip_longest(study.files, answer.images):
        marks = found or Marks()
        reason = "" if marks.used else file.error or marks.note or answer.reason
        overlay = "" if file.error else outcome.overlay
        view_from = "finder" if marks.view and not file.view else ""
        yield file.name, study.name, str(file.view or marks.view or ""), reason, overlay, view_from
    for file in study.left_out:
        yield file.name, study.name, file.view, file.error or file.left_out, "", ""


def _ask_about_images(folder: Path, intake: Intake) -> list[str]:
    """The finder can give a view, but only a sheet can say which images belong together."""
    unclear = [file for study in intake.studies for file in study.left_out if file.undecided]
    unclear += [f for study in intake.studies for f in study.files if not f.view and not f.error]
    if not unclear:
        return []
    write_sheet(undecided_table(unclear), folder / UNDECIDED)
    return [
        f"Images whose tags and names leave their view or side open: {len(unclear)}. "
        f"To settle or pair them, fill in a copy of {UNDECIDED}, and pass it as sheet=."
    ]


def _capped(folder: Path, notes: list[str]) -> list[str]:
    if len(notes) <= _NOTES_SHOWN:
        return notes
    (folder / NOTES).write_text("\n".join(notes) + "\n", encoding="utf-8")
    return [*notes[:_NOTES_SHOWN], f"{NOTES} has {len(notes) - _NOTES_SHOWN} more such notes."]
