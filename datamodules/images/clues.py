"""What an image's DICOM tags and file name say of its view, side and visit."""

from dataclasses import dataclass

from pydicom import Dataset

from datamodules.images import tags
from datamodules.images.file_names import NameClues, read_name
from datamodules.images.image import View
from datamodules.images.renaming import without_added_ending
from datamodules.images.views import lists_views, most_specific, sides_in, views_in

_DESCRIPTIONS = ("SeriesDescription", "AcquisitionDeviceProcessingDescription", "ProtocolName")


@dataclass(frozen=True)
class Tagged:
    """What the DICOM tags state. Text that is not known is empty."""

    patient: str = ""
    accession: str = ""
    study_uid: str = ""
    date: str = ""
    side: str = ""
    positions: frozenset[View] = frozenset()  # by ViewPosition and the view's code
    description: str = ""
    anatomy: tuple[str, ...] = ()  # texts that may name the body part, the most reliable first
    raw: bool = False  # FOR PROCESSING


@dataclass(frozen=True)
class Clues:
    view: View | None
    tagged_view: View | None
    views_disagree: bool
    side: str
    patient: str
    accession: str
    study_uid: str


def read_clues(name: str, header: Dataset | None) -> Clues:
    return weigh_clues(read_tagged(header), read_name(without_added_ending(name)))


def weigh_clues(tagged: Tagged, name: NameClues) -> Clues:
    """Tags come before the name. Clues that disagree decide nothing."""
    described = set() if lists_views(tagged.description) else views_in(tagged.description)
    by_tags = most_specific({*tagged.positions, *described})
    views = by_tags or name.views
    if by_tags == {View.AP} and name.views in ({View.OBL}, {View.SCAPHOID}):
        views = name.views
    return Clues(
        view=_only(views),
        tagged_view=_only(by_tags),
        views_disagree=len(views) > 1,
        side=tagged.side or _only(name.sides) or "",
        patient=tagged.patient,
        accession=tagged.accession,
        study_uid=tagged.study_uid,
    )


def read_tagged(header: Dataset | None) -> Tagged:
    if header is None:
        return Tagged()
    texts = [_text(header, keyword) for keyword in _DESCRIPTIONS]
    position = _text(header, "ViewPosition")
    position = "LAT" if position.upper() == "LA" else position
    positions = map(views_in, [position, *_meanings(header, "ViewCodeSequence")])
    lateralities = [_text(header, "ImageLaterality"), _text(header, "Laterality"), texts[0]]
    regions = [_text(header, "BodyPartExamined"), *_meanings(header, "AnatomicRegionSequence")]
    kind = getattr(tags.value(header, "SOPClassUID"), "name", "")
    return Tagged(
        patient=_text(header, "PatientID"),
        accession=_text(header, "AccessionNumber"),
        study_uid=_text(header, "StudyInstanceUID"),
        date=_text(header, "StudyDate"),
        side=_only(next(filter(None, map(sides_in, lateralities)), set())) or "",
        positions=frozenset(view for views in positions if len(views) == 1 for view in views),
        description=next(filter(views_in, texts), texts[0]),
        anatomy=(texts[0], *regions, *texts[1:]),
        raw="FOR PROCESSING" in f"{_text(header, 'PresentationIntentType')} {kind}".upper(),
    )


def _meanings(header: Dataset, keyword: str) -> list[str]:
    codes = tags.value(header, keyword) or []
    return [_text(code, "CodeMeaning") for code in codes if isinstance(code, Dataset)]


def _text(header: Dataset, keyword: str) -> str:
    return str(tags.value(header, keyword) or "").strip(" \0")


def _only[Choice](choices: set[Choice]) -> Choice | None:
    return next(iter(choices)) if len(choices) == 1 else None
