"""Visits, and the clues that only a look at the other images can settle."""

import re
from collections import defaultdict
from dataclasses import replace

from datamodules.cohort.spellings import identifier_key, text_key, usual_spellings
from datamodules.images.file_names import NameClues, read_name
from datamodules.images.image import View
from datamodules.images.renaming import original_names, without_suffix
from datamodules.images.views import BONE_WORDS
from datamodules.importers.body_parts import set_aside_other_parts, set_aside_raw_twins
from datamodules.importers.clues import set_view_and_side
from datamodules.importers.draft import ImageFile, grouped_by, known

_REPEAT = re.compile(r"(?<=[a-z])[-_ ]+(\d{1,2}|repeat|retake)$", re.I)


def name_visits(images: list[ImageFile]) -> None:
    """By DICOM study, else by file name. Set aside what does not show the visit's wrist."""
    names = _read_names(images)
    for image in images:
        set_view_and_side(image, image.tags, names[image])
    _visits_by_name(images, names)
    _visits_by_tags(images)
    for image in images:
        image.own_visit = image.visit
    in_visits = [image for image in images if image.visit]
    set_aside_other_parts(in_visits)
    set_aside_raw_twins(in_visits)
    for _, visit in grouped_by("visit", [image for image in in_visits if not image.left_out]):
        _distrust_shared_description(visit, names)
        _find_scaphoid_views(visit, names)


def share_sides(images: list[ImageFile]) -> None:
    """An image without a side has its visit's, where that shows one wrist."""
    for visit, group in grouped_by("visit", [image for image in images if not image.left_out]):
        sides = known(image.side for image in group)
        if visit and len(sides) == 1 and not may_be_both_wrists(group):
            for image in group:
                image.side = min(sides)


def may_be_both_wrists(images: list[ImageFile]) -> bool:
    """Two APs and two laterals, not all with a side. Copies do not count."""

    def exposures(view: View) -> int:
        same = [image for image in images if image.view == view]
        pixels = {image.fingerprint or image.name for image in same}
        return min(len(pixels), len({image.original_name for image in same}))

    twice = exposures(View.AP) > 1 and exposures(View.LA) > 1
    return twice and not all(image.side for image in images)


def _read_names(images: list[ImageFile]) -> dict[ImageFile, NameClues]:
    originals = original_names([image.name for image in images])
    names = {}
    for image in images:
        original = originals[image.name]
        # Where a tool has renamed "AP.png", only its mark still tells the patients apart.
        anonymous = original != without_suffix(image.name) and not read_name(original).visit
        image.original_name = without_suffix(image.name) if anonymous else original
        names[image] = read_name(image.original_name)

    visits = {text_key(name.visit) for name in names.values() if name.views}
    return {image: _in_known_visit(image.original_name, names[image], visits) for image in images}


def _in_known_visit(original: str, name: NameClues, visits: set[str]) -> NameClues:
    """Beside "7_AP", "7_scaphoid" is a view and "7_AP_2" a repeat. Alone, neither is."""
    readings = []
    with_bone = bool(re.search(BONE_WORDS, original, re.I)) and name.views <= {View.AP}
    if tail := _REPEAT.search(original):
        shorter = read_name(original[: tail.start()], with_bone)
        if re.search(r"\d", shorter.visit):  # else the tail may be the patient
            readings.append(shorter._replace(number=tail[1]))
    if with_bone:
        readings.append(read_name(original, bone_is_view=True))
    return next((r for r in readings if r.views and text_key(r.visit) in visits), name)


def _visits_by_name(images: list[ImageFile], names: dict[ImageFile, NameClues]) -> None:
    named = [image for image in images if names[image].views]
    usual = usual_spellings((names[image].visit for image in named), text_key)
    for image in named:
        image.visit = image.named_after = usual[names[image].visit] or image.file.parent.name

    for visit, group in grouped_by("visit", named):
        views_of = defaultdict(set)
        for image in group:
            views_of[names[image].number].add(image.view)
        # AP1 and AP2 beside one lateral are retakes. With LAT1 and LAT2, they are two visits.
        sets = sum({View.AP, View.LA} <= views for views in views_of.values())
        repeated = sum(map(len, views_of.values())) > len({image.view for image in group})
        numbers_only = not any(names[image].visit for image in group) and "" not in views_of
        if sets > 1 or (numbers_only and repeated):
            for image in group:
                image.visit = "-".join(filter(None, [visit, names[image].number]))
                image.named_after = image.visit if numbers_only else visit


def _visits_by_tags(images: list[ImageFile]) -> None:
    """By accession number where that names one DICOM study, else by study UID."""
    uids = {
        accession: known(image.study_uid for image in group)
        for accession, group in grouped_by("accession", images)
    }
    for uid, group in grouped_by("study_uid", images):
        accession = min(known(image.accession for image in group), default="")
        for image in group:
            if uid:
                image.visit = accession if accession and len(uids[accession]) == 1 else uid
            else:
                image.visit = image.accession or image.visit
            if uid or image.accession:
                image.named_after = ""

    # An anonymiser may give every file the same UID, or none.
    for visit, group in grouped_by("visit", images):
        patients = known(identifier_key(image.tagged_patient) for image in group)
        dates = known(image.date for image in group)
        for image in group if visit else []:
            patient = image.tagged_patient if len(patients) > 1 else ""
            date = image.date if len(dates) > 1 else ""
            image.visit = "-".join(filter(None, [visit, patient, date]))


def _distrust_shared_description(visit: list[ImageFile], names: dict[ImageFile, NameClues]) -> None:
    """One description on all of a wrist's images is the examination's, in whatever language."""
    for _, wrist in grouped_by("side", visit):
        exposures = {image.fingerprint or image.name for image in wrist}
        shared = len(exposures) > 1 and len({image.tags.description for image in wrist}) == 1
        positions = {image.tags.positions for image in wrist}
        alike = len(positions) == 1 and all(positions)
        if shared and not alike:
            for image in wrist:
                set_view_and_side(image, replace(image.tags, description=""), names[image])


def _find_scaphoid_views(visit: list[ImageFile], names: dict[ImageFile, NameClues]) -> None:
    """A description with the bone's name means the view, unless all the visit's have that word."""
    for word in BONE_WORDS.split("|"):
        with_word = [image for image in visit if word in image.tags.description.lower()]
        of_examination = any(image.view in (View.LA, View.OBL) for image in with_word)
        if of_examination or len(with_word) == len(visit):
            continue
        for image in with_word:
            if not image.views_disagree and names[image].views != {View.LA}:
                image.view = image.tagged_view = View.SCAPHOID.value
