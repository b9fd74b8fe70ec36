import cv2
import pandas as pd
import pytest

from datamodules.errors import InputError
from datamodules.importers.grazpedwri import import_grazpedwri, read_studies
from tests.dicom_files import noise
from tests.helpers import SHARED, needs_shared, prepared

REAL = SHARED / "grazpedwri"
COLUMNS = [
    "filestem",
    "patient_id",
    "study_number",
    "laterality",
    "projection",
    "ao_classification",
]
ROWS = [
    ("radius_ap", 1, 1, "L", 1, "23r-M/2.1", ""),
    ("radius_la", 1, 1, "L", 2, "23r-M/2.1", "1"),
    ("other_side", 1, 1, "R", 1, "", ""),
    ("scaphoid", 2, 1, "R", 3, "72B(b)", "1"),
    ("both", 3, 2, "R", 1, "23r-M/3.1; 72B.(b)", "1"),
    ("occult", 4, 1, "L", 1, "72B(c)", ""),
    ("absent", 5, 1, "L", 1, "", ""),
]


@pytest.fixture
def download(tmp_path):
    root = tmp_path / "download"
    labels = root / "folder_structure" / "yolov5" / "labels"
    labels.mkdir(parents=True)
    table = pd.DataFrame(ROWS, columns=[*COLUMNS, "fracture_visible"])
    blank = dict.fromkeys(["cast", "metal", "initial_exam", "diagnosis_uncertain"], "")
    table = table.assign(gender="F", age=9.5, **blank)
    table.to_csv(root / "dataset.csv", index=False, encoding="utf-8-sig")
    for number, (stem, *_, visible) in enumerate(ROWS[:-1]):
        part = root / f"images_part{number % 2 + 1}"
        part.mkdir(exist_ok=True)
        cv2.imwrite(part / f"{stem}.png", cv2.resize(noise(number), (100, 200)))
        fracture = "\n3 0.5 0.25 0.4 0.1" if visible else ""
        (labels / f"{stem}.txt").write_text(f"8 0.1 0.9 0.1 0.1{fracture}")
    return root


@pytest.mark.parametrize(
    ("target", "fractured", "boxed"),
    [
        ("fracture", "radius_ap radius_la scaphoid both occult", "radius_la scaphoid both"),
        ("scaphoid", "scaphoid both occult", "scaphoid"),
    ],
)
def test_the_target_decides_the_labels_and_the_boxes(download, target, fractured, boxed):
    draft = import_grazpedwri(download, target)
    assert not draft.errors
    assert [image.file.stem for image in draft.files if image.fractured] == fractured.split()
    boxes = {image.file.stem: image.fractures for image in draft.files if image.fractures}
    assert list(boxes) == boxed.split()
    assert boxes["scaphoid"][0] == pytest.approx([50, 50, 40, 20, 0])


def test_the_command_writes_a_study_for_each_wrist_at_each_visit(download, tmp_path):
    prepared(download, tmp_path / "out", "format=grazpedwri", "target=scaphoid")
    images = pd.read_csv(tmp_path / "out" / "images.csv")
    assert list(images["study"] + " " + images["view"]) == [
        "P0001-01L AP",
        "P0001-01L LA",
        "P0001-01R AP",
        "P0002-01R OBL",
        "P0003-02R AP",
        "P0004-01L AP",
    ]
    assert list(images["fractured"]) == [0, 0, 0, 1, 1, 1]
    assert list(pd.read_csv(tmp_path / "out" / "left_out.csv")["item"]) == ["absent"]


@pytest.mark.parametrize(
    ("lost", "message"),
    [("dataset.csv", "no dataset.csv"), ("*.png", "none of the images"), ("both.txt", "both.txt")],
)
def test_a_missing_part_of_the_download_is_named(download, lost, message):
    for file in list(download.rglob(lost)):
        file.unlink()
    with pytest.raises(InputError, match=message):
        import_grazpedwri(download, "fracture")


def test_an_unknown_target_is_refused(download):
    with pytest.raises(InputError, match="fracture, scaphoid"):
        import_grazpedwri(download, "radius")


@needs_shared
def test_the_whole_real_table_has_the_published_counts():
    table = read_studies(REAL / "dataset.csv", "scaphoid")
    assert (len(table), table["patient"].nunique()) == (20327, 6091)
    assert table.query("fractured == 1")["study"].nunique() == 53


@needs_shared
def test_the_real_images_get_their_fracture_boxes():
    draft = import_grazpedwri(REAL, "fracture")
    lines = [line for file in REAL.glob("labels/*") for line in file.read_text().splitlines()]
    assert (len(draft.kept), draft.errors) == (14, [])
    assert len(draft.fractures()) == sum(line.startswith("3 ") for line in lines)
