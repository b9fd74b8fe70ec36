"""An answer as DICOM in the source study: a TID 1500 report, and the overlay as a capture."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from datamodules.geometry.boxes import to_corners
from datamodules.images.image import View
from lightning_modules.inference.answers import Answer
from lightning_modules.inference.card import PURPOSE

_NAME = "scaphoid"
_DEVICE_UID = "2.25.148906474211925366839247381720498113427"
_FRACTURE = Code("125605004", "SCT", "Fracture of bone")
_SERIES_NUMBER = 9900
# Of the source, only what files an object under its patient and study is passed on.
_FILING = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_REFERENCE = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_OPTIONAL = ("IssuerOfPatientID", "PatientIdentityRemoved", "DeidentificationMethod")


def write_dicom(
    headers: Mapping[View, Dataset], side: str, answer: Answer, overlay: np.ndarray, stem: Path
) -> None:
    """Write `stem`-report.dcm and `stem`-overlay.dcm."""
    sources = {view: _source(header) for view, header in headers.items()}
    first, filing = next(iter(sources.values())), next(iter(headers.values()))
    filing.decode()  # names are written again, as UTF-8
    objects = {
        "report": _report(sources, answer, **_series(0, "report")),
        "overlay": _capture(first, overlay, side, **_series(1, "overlay")),
    }
    for kind, dataset in objects.items():
        # Copied as they are, also where malformed, since an archive files the objects by them.
        for keyword in filter(filing.__contains__, (*_FILING, *_OPTIONAL)):
            dataset.add(filing[keyword])
        dataset.ContentQualification = "RESEARCH"
        dataset.save_as(stem.with_name(f"{stem.name}-{kind}.dcm"), enforce_file_format=True)


def _source(header: Dataset) -> Dataset:
    """highdicom raises where a patient's attribute is absent or malformed, so it gets blanks."""
    if missing := [keyword for keyword in _REFERENCE if not header.get(keyword)]:
        raise ValueError(f"the source has no {missing[0]}")
    source = Dataset()
    for keyword in (*_FILING, *_REFERENCE, "Rows", "Columns"):
        setattr(source, keyword, None if keyword in _FILING else header.get(keyword))
    source.Modality = header.get("Modality") or "OT"
    return source


def _series(offset: int, kind: str) -> dict[str, Any]:
    return {
        "series_instance_uid": hd.UID(),
        "series_number": _SERIES_NUMBER + offset,
        "series_description": f"RESEARCH, not for diagnosis: {_NAME} {kind}",
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": _NAME,
        "software_versions": version(_NAME),
        "specific_character_set": "ISO_IR 192",
    }


def _report(sources: Mapping[View, Dataset], answer: Answer, **series: Any) -> Dataset:
    outlines = [
        _outline(source, f"{view} fracture {number}", box)
        for view, source in sources.items()
        if view in answer.marks
        for number, box in enumerate(answer.marks[view].fractures, start=1)
    ]
    device = sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=_NAME)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.XRUnspecifiedBodyRegion,
        imaging_measurements=[_finding(list(sources.values()), answer), *outlines],
    )
    return sr.ComprehensiveSR(list(sources.values()), content[0], is_complete=True, **series)


def _finding(sources: list[Dataset], answer: Answer) -> Any:
    verdicts = {None: codes.SCT.Undetermined, True: codes.SCT.Present, False: codes.SCT.Absent}
    probability = [] if answer.p_fracture is None else [round(answer.p_fracture, 6)]
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(hd.UID(), "study"),
        measurements=[
            sr.Measurement(codes.DCM.Probability, value, codes.UCUM.NoUnits)
            for value in probability
        ],
        qualitative_evaluations=[sr.QualitativeEvaluation(_FRACTURE, verdicts[answer.decision])],
        source_images=list(map(sr.SourceImageForMeasurementGroup.from_source_image, sources)),
    )
    comment = f"{PURPOSE} Status: {answer.status}. {answer.reason}".strip()
    group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, comment, "CONTAINS"))
    return group


def _outline(source: Dataset, name: str, box: np.ndarray) -> Any:
    """DICOM's image coordinates are ours: continuous, from the top-left corner."""
    corners = to_corners(box[None, :5])[0].clip(0, [source.Columns, source.Rows])
    image = sr.SourceImageForRegion.from_source_image(source)
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(hd.UID(), name),
        referenced_region=sr.ImageRegion("POLYLINE", corners[[0, 1, 2, 3, 0]], image),
        finding_type=_FRACTURE,
    )


def _capture(source: Dataset, overlay: np.ndarray, side: str, **series: Any) -> Dataset:
    capture: Dataset = hd.sc.SCImage.from_ref_dataset(
        source, overlay, "RGB", 8, "PATIENT", patient_orientation=("L", "F"), **series
    )
    capture.PatientOrientation = []  # highdicom asks for one, but a montage has none
    capture.Laterality = side
    capture.ImageComments = PURPOSE
    return capture
