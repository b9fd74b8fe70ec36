"""One name for each patient, from the sheet and the DICOM tags together."""

import re
from collections import defaultdict
from collections.abc import Iterator

from datamodules.cohort.spellings import identifier_key, usual_spellings
from datamodules.importers.draft import Draft, ImageFile, grouped_by, known

_PLACEHOLDER = re.compile(
    r"no.?id|anon(ym\w*[a-z])?|unknown|none|null|n/?a|removed|patient|[x*_?-]+"
)
MAX_VISITS_OF_ONE_PATIENT = 9  # where that patient is also most of the export


def forget_placeholders(images: list[ImageFile], draft: Draft) -> None:
    """An anonymiser's constant PatientID says nothing."""
    visits = len({image.own_visit or image.visit for image in images})
    for tag, group in grouped_by("tagged_patient", images):
        own = len({image.own_visit or image.visit for image in group})
        in_sheet = known(identifier_key(image.sheet_patient) for image in group)
        constant = 2 * own > visits and (own > MAX_VISITS_OF_ONE_PATIENT or len(in_sheet) > 2)
        if tag and (constant or _PLACEHOLDER.fullmatch(identifier_key(tag))):
            draft.notes.append(
                f"The PatientID {tag} is taken for a placeholder, and not used (visits: {own})."
            )
            for image in group:
                image.tagged_patient = ""


def name_patients(images: list[ImageFile], draft: Draft) -> None:
    """Images are of one patient if the sheet, the tags, the visit or the file names say so."""
    draft.errors += _misplaced_rows(images)
    nameless, merged = [], []
    for group in _linked_groups(images):
        in_sheet = [image.sheet_patient for image in group if image.sheet_patient]
        in_tags = [image.tagged_patient for image in group if image.tagged_patient]
        spellings = set(usual_spellings(in_sheet or in_tags, identifier_key).values())
        if len(spellings) > 1:
            merged.append(" = ".join(sorted(spellings)))
        if not spellings:
            nameless += group
        name = min(spellings, default="") or _stand_in(group)
        for image in group:
            image.patient = name
    if merged:
        draft.notes.append(
            "Names that the tags or the sheet show to be one patient, and that share a fold: "
            f"{'; '.join(sorted(merged))}."
        )
    draft.errors += [
        f"{image.row_without_patient}: patient is empty, as under a merged cell, and no tag "
        "names one. Fill it in, or this patient's visits may cross folds."
        for image in nameless
        if image.row_without_patient
    ]
    if count := len({image.visit for image in nameless}):
        draft.notes.append(
            f"Visits with no patient in the sheet or the DICOM tags: {count}. Each counts as a "
            "patient of its own, so follow-ups may cross folds. Give the sheet a patient column."
        )


def _linked_groups(images: list[ImageFile]) -> Iterator[list[ImageFile]]:
    sharing = defaultdict(list)
    for image in images:
        for link in _links(image):
            sharing[link].append(image)
    seen: set[ImageFile] = set()
    for first in (image for image in images if image not in seen):
        group = [first]
        seen.add(first)
        for image in group:  # it grows meanwhile
            for link in _links(image):
                new = [other for other in dict.fromkeys(sharing.pop(link, [])) if other not in seen]
                seen.update(new)
                group += new
        yield group


def _links(image: ImageFile) -> Iterator[tuple[str, str]]:
    stated = known([image.sheet_patient, image.tagged_patient])
    yield from (("patient", identifier_key(name)) for name in stated)
    yield "visit", image.visit
    # The two wrists of a visit stay one patient, also where the sheet names them apart.
    if not stated and image.own_visit:
        yield "own visit", image.named_after or image.own_visit


def _stand_in(group: list[ImageFile]) -> str:
    visits = {image.visit for image in group}
    own = known(image.named_after or image.own_visit for image in group)
    return min(own if len(visits) > 1 and own else visits)


def _misplaced_rows(images: list[ImageFile]) -> Iterator[str]:
    """Where the sheet uses the tags' IDs, a row with another patient's ID has slipped."""
    both = [image for image in images if image.sheet_patient and image.tagged_patient]
    keys = {
        image: (identifier_key(image.sheet_patient), identifier_key(image.tagged_patient))
        for image in both
    }
    tags = {tag for _, tag in keys.values()}
    for image, (name, tag) in keys.items():
        if name != tag and name in tags:
            yield (
                f"{image.name} has the PatientID {image.tagged_patient}, but the sheet gives it "
                f"{image.sheet_patient}, which is another patient's. Correct the row."
            )
