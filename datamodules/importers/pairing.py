"""From pictures to studies: one wrist at one visit, with at most one picture of each view."""

from collections.abc import Callable, Iterable
from typing import Any

from datamodules.images.image import View
from datamodules.importers.draft import OBLIQUE, SKIP, Draft, Picture, grouped_by
from datamodules.importers.lookup import without_suffix


def name_visits(pictures: list[Picture]) -> None:
    """By accession number where that names one DICOM study, else by study UID."""
    uids = {
        name: _known(p.study_uid for p in group)
        for name, group in grouped_by("accession", pictures)
    }
    for group in (group for uid, group in grouped_by("study_uid", pictures) if uid):
        accession = min(_known(p.accession for p in group), default="")
        for p in group:
            p.visit = accession if accession and len(uids[accession]) == 1 else p.study_uid
    for p in pictures:
        if p.accession and not p.study_uid:
            p.visit = p.accession
        p.own_visit = p.visit


def share_sides(pictures: list[Picture]) -> None:
    """A picture without a side has its visit's, where that shows one wrist once per view."""
    for visit, group in grouped_by("visit", pictures):
        sides, views = _known(p.side for p in group), [p.view for p in group if p.view in set(View)]
        if visit and len(sides) == 1 and len(views) == len(set(views)):
            for picture in group:
                picture.side = min(sides)


def pair_studies(draft: Draft) -> None:
    """Give each picture its study, patient and label, or the reason why it is left out."""
    for picture in draft.pictures:
        picture.stated_patient = picture.patient
        picture.visit = picture.visit or without_suffix(picture.name)
        if picture.view == SKIP:
            picture.left_out = "marked skip"
    pictures = [picture for picture in draft.pictures if not picture.left_out]
    nameless = []
    # The two wrists of a visit stay one patient, also where the sheet names them apart.
    split = {
        own
        for own, group in grouped_by("own_visit", pictures)
        if len(grouped_by("visit", group)) > 1
    }
    for visit, group in grouped_by("visit", pictures):
        patient = _agreed(visit, "patient", group, lambda p: p.patient, draft.faults)
        nameless += [] if patient else group
        both_wrists = len(_known(p.side for p in group)) > 1
        for p in group:
            p.patient = patient or (group[0].own_visit in split and group[0].own_visit) or visit
            p.study = f"{visit}-{p.side}" if both_wrists and p.side else visit
            if both_wrists and not p.side:
                _undecided(p, "no side, in a visit with both wrists")
    studies = grouped_by("study", [picture for picture in pictures if not picture.left_out])
    for study, group in studies:
        _agreed(study, "patient", group, lambda p: p.patient, draft.faults)
        _choose_views(group)
    stray_fractures = [
        picture.visit for picture in pictures if picture.undecided and picture.fractures
    ]
    for study, group in studies:
        in_doubt = any(_starts_with(visit, group[0].visit) for visit in stray_fractures)
        _label(study, group, in_doubt, draft.faults)
    if count := len({picture.study for picture in nameless if not picture.left_out}):
        draft.notes.append(
            f"Studies with no patient in the sheet or the DICOM tags: {count}. Each counts as a "
            "patient of its own, so follow-ups may cross folds. Give the sheet a patient column."
        )


def _starts_with(name: str, visit: str) -> bool:
    return name.startswith(visit) and not name[len(visit) :][:1].isalnum()


def _choose_views(study: list[Picture]) -> None:
    of_view = dict(grouped_by("view", study))
    for picture in of_view.get("", []):
        _undecided(picture, "no view, or clues that disagree")
    for picture in of_view.get(OBLIQUE, []):
        picture.left_out = "an oblique view"
    repeated = [len({p.fingerprint for p in of_view.get(view, [])}) > 1 for view in View]
    for candidates in (of_view[view] for view in View if view in of_view):
        if all(repeated) and not all(picture.side for picture in candidates):
            for picture in candidates:
                _undecided(picture, "no side, and both views twice: it may be both wrists")
            continue
        # A retake replaces the picture before it. Of equals, max takes the first by name.
        chosen = max(candidates, key=lambda p: (bool(p.fractures), p.bone is not None, p.taken))
        for picture in candidates:
            if picture is not chosen:
                picture.left_out = "a repeat of a view"


def _label(name: str, study: list[Picture], in_doubt: bool, faults: list[str]) -> None:
    """A fracture counts in any picture. Healthy needs a look at all that are kept.

    A study is `in_doubt` while an undecided picture with a fracture may turn out to be its own.
    """
    fractured = _agreed(name, "fractured", study, lambda p: p.fractured, faults)
    fold = _agreed(name, "fold", study, lambda p: p.facts.get("fold"), faults)
    boxed = [picture.name for picture in study if picture.fractures]
    if boxed and fractured == 0:
        faults.append(
            f"{boxed[0]} has a fracture label, but the sheet calls study {name} healthy. "
            "Correct one of the two."
        )
    looked_at = not in_doubt and all(p.labelled for p in study if not p.left_out)
    if fractured is None and (boxed or looked_at):
        fractured = int(bool(boxed))
    for picture in study:
        picture.fractured = fractured
        if fold is not None:
            picture.facts["fold"] = fold


def _agreed(name: str, what: str, group: list[Picture], get: Callable, faults: list[str]) -> Any:
    """The one value that the pictures have, or None."""
    example = {get(p): p.name for p in group if get(p) not in (None, "")}
    if len(example) > 1:
        values = " and ".join(f"{value} ({picture})" for value, picture in example.items())
        faults.append(f"Study {name} has, as {what}, {values}. Settle it in the sheet.")
    return next(iter(example), None)


def _undecided(picture: Picture, reason: str) -> None:
    picture.left_out, picture.undecided = reason, True


def _known(values: Iterable[str]) -> set[str]:
    return set(values) - {""}
