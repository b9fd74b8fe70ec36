"""An answer as the content of a DICOM measurement report: TID 1500, with 1501 and 1410 in it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from datamodules.geometry.boxes import to_corners
from lightning_modules.inference.answers import Answer

DEVICE = "scaphoid"
_DEVICE_UID = "2.25.148906474211925366839247381720498113427"

Code = tuple[str, str, str]  # value, scheme and meaning
_FRACTURE = ("125605004", "SCT", "Fracture of bone")
_VERDICTS = {
    None: ("373068000", "SCT", "Undetermined"),
    True: ("52101004", "SCT", "Present"),
    False: ("272519000", "SCT", "Absent"),
}


def dataset(**values: Any) -> Dataset:
    made = Dataset()
    for keyword, value in values.items():
        setattr(made, keyword, value)
    return made


def reference(source: Dataset) -> Dataset:
    return dataset(
        ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID
    )


def report_content(headers: Sequence[Dataset | None], answer: Answer, comment: str) -> Dataset:
    """`headers` are in the order of `answer.images`, with None for an image that is no DICOM."""
    groups = [_finding([header for header in headers if header is not None], answer, comment)]
    for header, (view, marks) in zip(headers, answer.marks.items(), strict=True):
        if header is not None:
            for number, box in enumerate(marks.fractures, start=1):
                groups.append(_outline(header, f"{view} fracture {number}", box))
    language = ("121049", "DCM", "Language of Content Item and Descendants")
    procedure = ("43468-8", "LN", "XR unspecified body region")
    context = "HAS OBS CONTEXT"
    return dataset(
        ValueType="CONTAINER",
        ConceptNameCodeSequence=_coded(("126000", "DCM", "Imaging Measurement Report")),
        ContinuityOfContent="CONTINUOUS",
        ContentTemplateSequence=_template("1500"),
        ContentSequence=[
            _code(language, ("en-US", "RFC5646", "English (United States)"), "HAS CONCEPT MOD"),
            _code(("121005", "DCM", "Observer Type"), ("121007", "DCM", "Device"), context),
            _item("UIDREF", ("121012", "DCM", "Device Observer UID"), context, UID=_DEVICE_UID),
            _item("TEXT", ("121013", "DCM", "Device Observer Name"), context, TextValue=DEVICE),
            _code(("121058", "DCM", "Procedure reported"), procedure, "HAS CONCEPT MOD"),
            _container(("126010", "DCM", "Imaging Measurements"), groups),
        ],
    )


def _finding(sources: list[Dataset], answer: Answer, comment: str) -> Dataset:
    items = []
    if answer.p_fracture is not None:
        value = dataset(
            MeasurementUnitsCodeSequence=_coded(("1", "UCUM", "no units")),
            FloatingPointValue=round(answer.p_fracture, 6),
            NumericValue=f"{answer.p_fracture:.6f}",
        )
        items.append(_item("NUM", ("122157", "DCM", "Probability"), MeasuredValueSequence=[value]))
    items.append(_code(_FRACTURE, _VERDICTS[answer.decision]))
    items += [_image(source, ("121112", "DCM", "Source of Measurement")) for source in sources]
    items.append(_item("TEXT", ("121106", "DCM", "Comment"), TextValue=comment))
    return _group("1501", "study", items)


def _outline(source: Dataset, name: str, box: np.ndarray) -> Dataset:
    """DICOM's image coordinates are ours: continuous, from the top-left corner."""
    corners = to_corners(box[None, :5])[0].clip(0, [source.Columns, source.Rows])
    region = _item(
        "SCOORD",
        ("111030", "DCM", "Image Region"),
        GraphicType="POLYLINE",
        GraphicData=corners[[0, 1, 2, 3, 0]].ravel().tolist(),
        ContentSequence=[_image(source, ("260753009", "SCT", "Source"), "SELECTED FROM")],
    )
    return _group("1410", name, [_code(("121071", "DCM", "Finding"), _FRACTURE), region])


def _group(template: str, name: str, items: list[Dataset]) -> Dataset:
    context, unique = "HAS OBS CONTEXT", ("112040", "DCM", "Tracking Unique Identifier")
    tracking = [
        _item("TEXT", ("112039", "DCM", "Tracking Identifier"), context, TextValue=name),
        _item("UIDREF", unique, context, UID=generate_uid(None)),
    ]
    group = _container(("125007", "DCM", "Measurement Group"), [*tracking, *items])
    group.ContentTemplateSequence = _template(template)
    return group


def _container(name: Code, items: list[Dataset]) -> Dataset:
    return _item("CONTAINER", name, ContinuityOfContent="CONTINUOUS", ContentSequence=items)


def _image(source: Dataset, name: Code, relationship: str = "CONTAINS") -> Dataset:
    return _item("IMAGE", name, relationship, ReferencedSOPSequence=[reference(source)])


@cache
def _code(name: Code, value: Code, relationship: str = "CONTAINS") -> Dataset:
    return _item("CODE", name, relationship, ConceptCodeSequence=_coded(value))


def _item(kind: str, name: Code, relationship: str = "CONTAINS", **values: Any) -> Dataset:
    return dataset(
        RelationshipType=relationship,
        ValueType=kind,
        ConceptNameCodeSequence=_coded(name),
        **values,
    )


@cache
def _coded(code: Code) -> list[Dataset]:
    return [dataset(CodeValue=code[0], CodingSchemeDesignator=code[1], CodeMeaning=code[2])]


def _template(number: str) -> list[Dataset]:
    return [dataset(MappingResource="DCMR", TemplateIdentifier=number)]
