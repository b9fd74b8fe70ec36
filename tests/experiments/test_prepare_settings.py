"""From an export to a cohort without a script."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.coco_export import write_boxes
from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from tests import helpers
from tests.dicom_files import noise
from tests.exports import prepared, reasons, rows, view, with_sheet, write_export, write_images
from tests.helpers import read_text_table


def test_columns_and_values_are_mapped(tmp_path):
    export = write_export(tmp_path / "in", *[(n, view("PA")) for n in (1, 2, 3)])
    text = "Exam no.,MRI diagnosis,Fracture,Hand,Name\n"
    text += "A1,Fracture,n,1,Ann\nA2,no fracture,y,2,Bo\nA3,?,n,1,Cy"
    columns = "columns=exam no.=accession; MRI diagnosis=fractured; Hand=side; Name="
    images = with_sheet(export, text, columns, "values=fracture=1; no fracture=0; ?=; 1=L; 2=R")
    assert rows(images, "study", "fractured", "side") == ["A1 1 L", "A2 0 R", "A3  L"]
    assert "name" not in images
    for settings, cause in [
        ([], "no column path or .* columns="),
        ([columns], "row 2: fractured is 'Fracture'.*values="),
        ([columns.replace("MRI", "CT")], "no column fractured"),
        ([columns, "values=fracture=broken"], "'broken' is not 1, 0"),
        (["columns=MRI diagnosis"], "not of the form"),
    ]:
        with pytest.raises(InputError, match=cause):
            with_sheet(export, text, *settings)


def test_undecided_images_say_why_and_a_rule_answers_many(tmp_path):
    described = [(n, view("", SeriesDescription=f"Wrist ({k})")) for n in (1, 2) for k in (1, 2)]
    folder, out = write_export(tmp_path / "in", *described), tmp_path / "out"
    write_images(folder, "9_a.png", "9_b.png")
    assert prepared(folder, out).empty
    asked = read_text_table(out / "undecided.csv")
    assert "Wrist (2) no view: nothing names one" in rows(asked, "description", "reason")
    images = prepared(folder, out, "views=wrist (1)=PA; Wrist (2)=lat; *_a.png=AP; *_b.png=OBL")
    assert " ".join(images.study + images.view) == "9AP 9OBL A1AP A1LA A2AP A2LA"
    assert not {"description", "reason"} & set(images)
    with pytest.raises(InputError, match="'Wirst' fits no description"):
        prepared(folder, out, "views=Wirst=AP")


def test_the_finder_gives_only_the_views_that_nothing_else_gives(tmp_path, monkeypatch):
    names = ["7/1.png", "7/2.png", "7/3.png", "8_AP.png"]
    answers = [(View.AP, True), (View.LA, True), (View.LA, False)]

    def find(pixels):
        same = [np.array_equal(pixels >> 8, noise(seed)) for seed in range(3)]
        assert any(same), "the finder ran on an image that has a view"
        return [Wrist(1, 1, 90, 9, *answers[same.index(True)])]

    monkeypatch.setattr(
        "lightning_modules.finder.builtin_finder", lambda: SimpleNamespace(find=find)
    )
    (tmp_path / "s.csv").write_text("study,fractured\n7,1\n8,0")
    folder = write_images(tmp_path / "in", *names)
    images = helpers.prepared(folder, tmp_path / "out", f"sheet={tmp_path}/s.csv")
    assert rows(images, "study", "view", "view_source") == [
        "7 AP finder",
        "7 LA finder",
        "8 AP stated",
    ]
    assert list(reasons(tmp_path / "out")) == ["3.png"]


def test_images_for_labelling_hold_no_identifier_and_find_their_dicoms(tmp_path):
    images = [
        (77777, view("PA")),
        (77777, view("PA", SeriesDescription="Stecher")),
        (88888, view("LL")),
    ]
    export, out = write_export(tmp_path / "in", *images), tmp_path / "out"
    prepared(export, out, f"labelling={export}/pngs")
    pngs = sorted((export / "pngs").glob("*.png"))
    assert len(pngs) == 3
    assert not any(b"77777" in png.name.encode() + png.read_bytes() for png in pngs)
    assert sorted(prepared(export / "pngs", tmp_path / "own").groupby("study").size()) == [1, 2]

    (tmp_path / "labels").mkdir()
    for png in pngs:
        pixels = cv2.imread(png, cv2.IMREAD_UNCHANGED)
        seed = next(seed for seed in range(3) if np.array_equal(pixels, noise(seed)))
        mark = {"label": "bone", "points": [[seed, 1], [20, 20]], "shape_type": "rectangle"}
        renamed = f"0a1b2c3{seed}-{png.stem}_png.rf.{seed:032}.json"
        (tmp_path / "labels" / renamed).write_text(json.dumps({"shapes": [mark]}))
    (export / "PA0").rename(export / "moved")
    found = prepared(export, out, f"labels={tmp_path}/labels", "format=labelme")
    assert rows(found, "file", "bone_x1") == ["IM0 0.0", "IM1 1.0", "IM2 2.0"]


def test_a_models_boxes_import_uncorrected_and_make_no_diagnosis_of_health(tmp_path):
    folder = write_images(tmp_path / "in", "a_AP.png", "b_AP.png", "c_AP.png")
    boxes = [
        ("a_AP.png", "bone", 5, 5, 8, 8, 0, 0.9),
        ("a_AP.png", "bone", 22, 22, 10, 10, 0, 0.8),
        ("a_AP.png", "fracture", 22, 22, 8, 2, 30, 0.7),
        ("b_AP.png", "bone", 16, 20, 50, 50, 0, 0.9),
        ("b_AP.png", "fracture", 16, 20, 8, 2, 30, 0.7),
        ("c_AP.png", "bone", 16, 20, 8, 8, 0, 0.9),
    ]
    table = pd.DataFrame(boxes, columns=["path", "kind", *ROTATED_COLUMNS, "score"])
    write_boxes(table, dict.fromkeys(table.path, (32, 40)), tmp_path / "coco.json")
    labels = [f"labels={tmp_path}/coco.json", "format=coco"]
    assert list(prepared(folder, tmp_path / "out", *labels).fractured) == ["1", "1", ""]
    images = with_sheet(folder, "study,fractured\na,1\nb,0\nc,0", *labels)
    assert rows(images, "fractured", "bone_x1", "bone_y2") == [
        "1 17.0 27.0",
        "0 0.0 40.0",
        "0 12.0 24.0",
    ]
    found = pd.read_csv(tmp_path / "out/fractures.csv")[ROTATED_COLUMNS]
    np.testing.assert_allclose(found, [[22, 22, 8, 2, 30]], atol=0.05)
