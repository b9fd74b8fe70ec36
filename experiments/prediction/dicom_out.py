"""An answer as DICOM in the source study: a structured report, and the overlay as a capture.

Written with pydicom alone: highdicom takes longer over a study than the networks do.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.metadata import version
from io import BytesIO

import numpy as np
from pydicom import DataElement, Dataset, config, uid
from pydicom.dataset import FileMetaDataset

from experiments.prediction.dicom_report import DEVICE, dataset, reference, report_content
from lightning_modules.inference.answers import Answer
from lightning_modules.inference.card import PURPOSE

_SERIES_NUMBERS = {"report": 9900, "overlay": 9901}
# Of the source, only what files an object under its patient and study is passed on.
_FILING = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_OPTIONAL = ("IssuerOfPatientID", "PatientIdentityRemoved", "DeidentificationMethod")
_REFERENCE = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")


def encode_dicom(
    headers: Sequence[Dataset | None],
    side: str,
    answer: Answer,
    overlay: np.ndarray,
    notes: Sequence[str],
) -> dict[str, bytes]:
    """The files "report" and "overlay". `headers` has None for an image that is no DICOM."""
    sources = [header for header in headers if header is not None]
    if missing := [key for source in sources for key in _REFERENCE if not source.get(key)]:
        raise ValueError(f"the source has no {missing[0]}")
    caveats = " ".join([PURPOSE, *notes])
    comment = f"{caveats} Status: {answer.status}. {answer.reason}".strip()
    objects = {
        "report": _report(sources, report_content(headers, answer, comment)),
        "overlay": _capture(overlay, side, caveats),
    }
    return {kind: _filed(made, kind, sources[0]) for kind, made in objects.items()}


def _report(sources: list[Dataset], content: Dataset) -> Dataset:
    studies: dict[str, dict[str, list[Dataset]]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        studies[source.StudyInstanceUID][source.SeriesInstanceUID].append(reference(source))
    content.SOPClassUID, content.Modality = uid.ComprehensiveSRStorage, "SR"
    content.CurrentRequestedProcedureEvidenceSequence = [
        dataset(
            StudyInstanceUID=study,
            ReferencedSeriesSequence=[
                dataset(SeriesInstanceUID=series, ReferencedSOPSequence=images)
                for series, images in of_study.items()
            ],
        )
        for study, of_study in studies.items()
    ]
    content.ReferencedPerformedProcedureStepSequence = []
    content.PerformedProcedureCodeSequence = []
    content.CompletionFlag, content.VerificationFlag = "COMPLETE", "UNVERIFIED"
    content.PreliminaryFlag = "PRELIMINARY"
    return content


def _capture(overlay: np.ndarray, side: str, comments: str) -> Dataset:
    capture = dataset(
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        Modality="OT",
        ImageType=["DERIVED", "SECONDARY", "OTHER"],
        ConversionType="WSD",
        PatientOrientation=[],  # a montage has none
        Laterality=side,
        ImageComments=comments,
    )
    capture.set_pixel_data(overlay, "RGB", 8, generate_instance_uid=False)
    return capture


def _filed(made: Dataset, kind: str, source: Dataset) -> bytes:
    """As a new series of the source's study."""
    now = datetime.now()
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SOPInstanceUID, made.SeriesInstanceUID = uid.generate_uid(None), uid.generate_uid(None)
    made.SeriesNumber, made.InstanceNumber = _SERIES_NUMBERS[kind], 1
    made.SeriesDescription = f"RESEARCH, not for diagnosis: {DEVICE} {kind}"
    made.ContentQualification = "RESEARCH"
    made.ContentDate, made.ContentTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    made.Manufacturer, made.SoftwareVersions = DEVICE, _release()
    for keyword in _FILING:
        setattr(made, keyword, None)
    # Copied as they are, also where malformed, since an archive files the objects by them.
    for element in (source[key] for key in (*_FILING, *_OPTIONAL) if key in source):
        value = str(element.value) if element.VR == "PN" else element.value  # now in UTF-8
        made.add(DataElement(element.tag, element.VR, value, validation_mode=config.IGNORE))
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file = BytesIO()
    made.save_as(file, enforce_file_format=True)
    return file.getvalue()


@cache
def _release() -> str:
    return version(DEVICE)
