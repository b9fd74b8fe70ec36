"""What one image's DICOM tags and file name say of it."""

import re

from pydicom import Dataset

from datamodules.cohort.views import most_specific, sides_in, views_in
from datamodules.images.image import View
from datamodules.importers.body_parts import body_part
from datamodules.importers.draft import ImageFile
from datamodules.importers.file_names import NameClues, read_name
from datamodules.importers.renaming import without_roboflow_suffix

_DESCRIPTIONS = ("SeriesDescription", "AcquisitionDeviceProcessingDescription", "ProtocolName")


def read_clues(image: ImageFile, header: Dataset | None) -> None:
    if header is not None:
        _read_tags(image, header)
    image.original_name = without_roboflow_suffix(image.name)
    weigh_clues(image, read_name(image.original_name))


def weigh_clues(image: ImageFile, name: NameClues, use_description: bool = True) -> None:
    """Tags come before the name. Clues that disagree decide nothing."""
    described = views_in(image.description) if use_description else set()
    if len(described) > 1:  # "Wrist PA and lateral" describes the examination
        described = set()
    tagged = most_specific(image.positions | described)
    views = tagged or name.views
    if tagged == {View.AP} and name.views in ({View.OBL}, {View.SCAPHOID}):
        views = name.views
    image.tagged_view, image.view = _only(tagged), _only(views)
    image.views_disagree = len(views) > 1
    image.side = image.tagged_side or _only(name.sides)


def _read_tags(image: ImageFile, header: Dataset) -> None:
    image.patient = image.tagged_patient = _tag(header, "PatientID")
    image.accession = _tag(header, "AccessionNumber")
    image.study_uid = _tag(header, "StudyInstanceUID")
    image.date = _tag(header, "StudyDate")

    texts = [text for keyword in _DESCRIPTIONS if (text := _tag(header, keyword))]
    image.description = next(filter(views_in, texts), texts[0] if texts else "")
    codes = [_tag(code, "CodeMeaning") for code in header.get("ViewCodeSequence") or []]
    position = re.sub("^LA$", "LAT", _tag(header, "ViewPosition").upper())
    named = [views_in(text) for text in [position, *codes]]
    image.positions = {view for views in named if len(views) == 1 for view in views}

    keywords = ["ImageLaterality", "Laterality", "SeriesDescription"]
    image.tagged_side = _only(
        next(filter(None, (sides_in(_tag(header, k)) for k in keywords)), set())
    )
    regions = [_tag(code, "CodeMeaning") for code in header.get("AnatomicRegionSequence") or []]
    image.body_part = body_part(
        [_tag(header, "SeriesDescription"), _tag(header, "BodyPartExamined"), *regions, *texts]
    )
    kind = getattr(header.get("SOPClassUID"), "name", "")
    image.raw = "FOR PROCESSING" in f"{_tag(header, 'PresentationIntentType')} {kind}".upper()


def _tag(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def _only(choices: set) -> str:
    return str(next(iter(choices))) if len(choices) == 1 else ""
