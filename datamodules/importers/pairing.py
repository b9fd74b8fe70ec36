"""From images to studies: one wrist at one visit, with all its views and repeats."""

from collections.abc import Callable, Iterator
from typing import Any

from datamodules.cohort.checks import too_many_images
from datamodules.cohort.spellings import identifier_key, text_key, usual_spellings
from datamodules.images.image import MAX_STUDY_IMAGES, View
from datamodules.importers.draft import SKIP, Draft, ImageFile, grouped_by, known
from datamodules.importers.patients import forget_placeholders, name_patients
from datamodules.importers.visits import may_be_both_wrists


def pair_studies(draft: Draft, need_views: bool = True) -> None:
    """Give each image its study, patient and label, or the reason why it is left out."""
    for image in draft.files:
        image.visit = image.visit or image.original_name or image.name
        if image.view == SKIP:
            image.left_out, image.undecided = "marked skip", False
    images = [image for image in draft.files if not image.left_out]
    forget_placeholders(images, draft)
    _tell_visits_apart(images, draft)
    name_patients(images, draft)
    _name_studies(draft.files)

    studies = grouped_by("study", [image for image in images if not image.left_out])
    for study, group in studies:
        _leave_out_copies(group)
        errors = list(_contradictions(study, group))
        _leave_out_unclear(group, need_views)
        if errors:
            draft.study_errors[study] = errors
    paired = {image for _, group in studies for image in group if not image.undecided}
    unused = [image.visit for image in draft.files if image.shows_fracture and image not in paired]
    stray_fractures = [*unused, *draft.stray_findings]
    for study, group in studies:
        names = known([group[0].visit, group[0].own_visit])
        in_doubt = any(_starts_with(stray, name) for stray in stray_fractures for name in names)
        _label(study, group, in_doubt, draft)


def _starts_with(name: str, visit: str) -> bool:
    return name.startswith(visit) and not name[len(visit) :][:1].isalnum()


def _tell_visits_apart(images: list[ImageFile], draft: Draft) -> None:
    """A sheet may number the studies of each patient from 1."""
    usual = usual_spellings((image.visit for image in images), text_key)
    for image in images:
        image.visit = usual[image.visit]
    patients = usual_spellings((image.sheet_patient for image in images), identifier_key)
    shared = []
    for visit, group in grouped_by("visit", images):
        names = {patients[image.sheet_patient] for image in group}
        files_agree = all(
            len({patients[image.sheet_patient] for image in same}) == 1
            for own, same in grouped_by("own_visit", group)
            if own
        )
        if len(names) > 1 and all(names) and files_agree:
            shared.append(visit)
            for image in group:
                image.visit = f"{patients[image.sheet_patient]}-{visit}"
    if shared:
        draft.notes.append(
            f"Study names that the sheet gives to several patients: {len(shared)}, such as "
            f"{shared[0]}. Each patient's is a study of its own, named PATIENT-STUDY."
        )


def _name_studies(images: list[ImageFile]) -> None:
    for visit, group in grouped_by("visit", images):
        both_wrists = len(known(image.side for image in group if not image.left_out)) > 1
        for image in group:
            image.study = f"{visit}-{image.side}" if both_wrists and image.side else visit
            if both_wrists and not image.side and not image.left_out:
                image.leave_undecided("no side: its visit has both wrists")


def _leave_out_copies(study: list[ImageFile]) -> None:
    """Of exact copies, the best labelled stays. Of equals, max takes the first by name."""
    for fingerprint, same in grouped_by("fingerprint", study):
        best = max(
            same,
            key=lambda image: (
                bool(image.view),
                len(image.fractures),
                image.shows_fracture,
                image.bone is not None,
                image.labelled,
                -len(image.name),
            ),
        )
        for image in same if fingerprint else []:
            if image is not best and image.view in ("", best.view):
                image.left_out = f"an exact copy: of {best.name}"


def _contradictions(name: str, study: list[ImageFile]) -> Iterator[str]:
    clues: dict[str, Callable[[ImageFile], str]] = {
        "patients in the sheet": lambda image: image.sheet_patient,
        "patients, by PatientID": lambda image: image.tagged_patient,
        "visits, by StudyDate": lambda image: image.date,
    }
    if not all(image.date for image in study):
        clues["visits, by AccessionNumber"] = lambda image: image.accession
    for what, get in clues.items():
        examples = {identifier_key(get(i)): f"{get(i)} ({i.name})" for i in study if get(i)}
        if len(examples) > 1:
            yield (
                f"Study {name} has images of different {what}: {' and '.join(examples.values())}. "
                "Give each its own study in the sheet."
            )
    by_own = grouped_by("own_visit", [image for image in study if not image.left_out])
    whole = [own for own, group in by_own if own and {View.AP, View.LA} <= {i.view for i in group}]
    if len(whole) > 1:
        yield (
            f"Study {name} joins {whole[0]} and {whole[1]}, which each have an AP and a lateral. "
            "Give each its own study in the sheet."
        )
    if (count := sum(not image.left_out for image in study)) > MAX_STUDY_IMAGES:
        yield too_many_images(name, count)


def _leave_out_unclear(study: list[ImageFile], need_views: bool) -> None:
    kept = [image for image in study if not image.left_out]
    both_wrists = may_be_both_wrists(kept) and not all(image.study_is_stated for image in kept)
    views = [image.view for image in kept if image.view]
    # Two APs of one patient may be retakes or follow-ups, and nothing says which.
    two_visits = any(i.visit_is_patient and not i.study_is_stated for i in kept) and (
        len(set(views)) < len(views) or len(kept) > len(View)
    )
    for image in kept:
        if two_visits:
            image.leave_undecided("no study: its patient has a view twice, so maybe two visits")
        elif both_wrists:
            image.leave_undecided("no side: with two APs and two laterals, it may be both wrists")
        elif need_views and not image.view:
            cause = "its clues disagree" if image.views_disagree else "nothing names one"
            image.leave_undecided(f"no view: {cause}")


def _label(name: str, study: list[ImageFile], in_doubt: bool, draft: Draft) -> None:
    """A fracture counts in any image. Healthy needs a look at all that are kept.

    A study is `in_doubt` while an unused image or label with a fracture may turn out to be its own.
    """
    errors = draft.errors
    fractured = _agreed(name, "fractured", study, lambda image: image.fractured, errors)
    fold = _agreed(name, "fold", study, lambda image: image.facts.get("fold"), errors)
    for image in study:
        if image.proposed and image.shows_fracture and fractured == 0:
            image.fractures, image.shows_fracture = [], False
            draft.unused_labels.append((image.name, "a model's fracture in a healthy study"))
    marked = [image.name for image in study if image.shows_fracture]
    if marked and fractured == 0:
        errors.append(
            f"{marked[0]} has a fracture label, but the sheet calls study {name} healthy. "
            "Correct one of the two."
        )
    in_doubt |= any(image.label_is_blank for image in study)
    looked_at = not in_doubt and all(image.labelled for image in study if not image.left_out)
    if fractured is None and (marked or looked_at):
        fractured = int(bool(marked))
    for image in study:
        image.fractured = fractured
        if fold is not None:
            image.facts["fold"] = fold


def _agreed(name: str, what: str, group: list[ImageFile], get: Callable, errors: list[str]) -> Any:
    """The one value that the images have, or None."""
    example = {get(image): image.name for image in group if get(image) is not None}
    if len(example) > 1:
        values = " and ".join(f"{value} ({image})" for value, image in example.items())
        errors.append(f"Study {name} has, as {what}, {values}. Settle it in the sheet.")
    return next(iter(example), None)
