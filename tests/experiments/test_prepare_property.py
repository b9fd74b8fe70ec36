"""However an export is renamed, reordered and saved, it gives the same cohort, or says why not."""

import csv
import json
from itertools import product

import cv2
import numpy as np
import openpyxl
import pandas as pd
import pytest
from pydicom import uid

from datamodules.errors import InputError
from tests.dicom_files import dataset, noise, save
from tests.exports import prepared

VISITS = [
    ("00177", "v11", 1),
    ("00177", "v12", 0),
    ("P2", "v21", 0),
    ("P2", "v22", 1),
    ("P3", "v31", 0),
]
SPELLINGS = {
    "AP": ["AP", "pa", "PA0", "frontal"],
    "LA": ["LAT", "lateral", "Lat0", "seitlich"],
    "OBL": ["OBLI", "oblique", "semi-pronated", "PA oblique"],
    "SCAPHOID": ["Stecher", "ulnar deviation", "navicular", "PA_ulnar_dev"],
}
IMAGES = [(*visit, view) for visit, view in product(VISITS, SPELLINGS)]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def renamed(tool, stem, suffix, rng):
    if tool == "roboflow":
        folder = pick(rng, ["train", "valid", "test"])
        return f"{folder}/{stem.replace(' ', '-')}_{suffix}.rf.{rng.bytes(16).hex()}.{suffix}"
    if tool == "label studio":
        return f"{rng.bytes(4).hex()}-{stem.replace(' ', '_')}.{suffix}"
    return f"{stem}.{suffix}"


def write_dicom(path, number, patient, visit, view, rng):
    tags = {"PatientID": patient, "AccessionNumber": visit, "StudyInstanceUID": f"1.2.{visit[1:]}"}
    tags |= {"ViewPosition": pick(rng, ["", "LL" if view == "LA" else "PA"])}
    tags |= {"SeriesDescription": f"Wrist {pick(rng, SPELLINGS[view])}"}
    save(dataset(noise(number), **tags), path)
    intruder = pick(
        rng, [{"PresentationIntentType": "FOR PROCESSING"}, {"SeriesDescription": "Elbow AP"}]
    )
    if rng.random() < 0.2:
        save(dataset(noise(99 + number), **tags | intruder), path.with_name(f"other{number}"))
    if rng.random() < 0.2:
        save(
            dataset(noise(number), **tags),
            path.with_name(f"{'copy' * 20}{number}"),
            uid.RLELossless,
        )


def write_images_and_labels(folder, is_dicom, rng):
    tools = ["none", "roboflow", "label studio"]
    image_tool, label_tool = "none" if is_dicom else pick(rng, tools), pick(rng, tools)
    coco = {"images": [], "annotations": []}
    coco["categories"] = [{"id": 0, "name": "Scaphoid"}, {"id": 1, "name": "fracture"}]
    for number in map(int, rng.permutation(len(IMAGES))):
        patient, visit, fractured, view = IMAGES[number]
        stem = f"IM{number}" if is_dicom else f"{visit}_{pick(rng, SPELLINGS[view])}"
        stem = pick(rng, [stem, stem.upper()])
        path = folder / "in" / renamed(image_tool, stem, "dcm" if is_dicom else "png", rng)
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_dicom:
            write_dicom(path, number, patient, visit, view, rng)
        else:
            cv2.imwrite(path, noise(number))
        coco["images"].append({"id": number, "file_name": renamed(label_tool, stem, "png", rng)})
        for kind in range(1 + (fractured and view == "OBL")):
            mark = {"image_id": number, "category_id": kind, "bbox": [number, 2, 10, 8]}
            coco["annotations"].append(mark)
    (folder / "labels.json").write_text(json.dumps(coco))


def write_sheet(folder, rng):
    """Return the file, and whether saving it lost a patient's name."""
    header, rows = [" Patient ID", "STUDY", "Fractured "], []
    for patient, visit, fractured in VISITS[:: pick(rng, [1, -1])]:
        spelt = pick(rng, [patient, patient.lower(), patient.lstrip("0")])
        rows.append(
            [spelt, pick(rng, [visit, visit.upper()]), pick(rng, [fractured, bool(fractured)])]
        )
    merged = [
        n for n in range(1, len(rows)) if rows[n][1][1] == rows[n - 1][1][1] and rng.random() < 0.3
    ]
    for number in merged:
        rows[number][0] = None
    if rng.random() < 0.5:
        book = openpyxl.Workbook()
        for row in [header, *rows]:
            book.active.append(row)
        for number in merged:
            book.active.merge_cells(f"A{number + 1}:A{number + 2}")
        book.save(folder / "sheet.xlsx")
        return folder / "sheet.xlsx", False
    with (folder / "sheet.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=pick(rng, ",;\t")).writerows([["Wrists"], header, *rows])
    return folder / "sheet.csv", bool(merged)


def groups(keys):
    return sorted(sorted(numbers) for numbers in keys.groupby(keys).groups.values())


@pytest.mark.parametrize("seed", range(16))
def test_the_cohort_does_not_depend_on_how_the_export_was_saved(tmp_path, seed):
    rng, is_dicom = np.random.default_rng(seed), seed % 2 == 0
    write_images_and_labels(tmp_path, is_dicom, rng)
    sheet, lost_a_patient = write_sheet(tmp_path, rng)
    settings = [f"sheet={sheet}", f"labels={tmp_path}/labels.json", "format=coco"]
    if lost_a_patient and not is_dicom:
        with pytest.raises(InputError, match="patient is empty, as under a merged cell"):
            prepared(tmp_path / "in", tmp_path / "out", *settings)
        return

    images = prepared(tmp_path / "in", tmp_path / "out", *settings)
    images = images.set_index(images.bone_x1.astype(float).astype(int)).sort_index()
    truth = pd.DataFrame(IMAGES, columns=["patient", "study", "fractured", "view"]).astype(str)
    assert list(images.index) == list(truth.index)
    for column in ("view", "fractured"):
        assert list(images[column]) == list(truth[column])
    for column in ("patient", "study"):
        assert groups(images[column]) == groups(truth[column])
    boxed = images.path[(truth.view == "OBL") & (truth.fractured == "1")]
    assert sorted(pd.read_csv(tmp_path / "out/fractures.csv").path) == sorted(boxed)
