import shutil

import openpyxl
import pytest
from pydicom import uid

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.images.views import sides_in, view_cell, views_in
from tests.exports import prepared, reasons, rows, view, with_sheet, write_export, write_images
from tests.helpers import edit_table, read_text_table


@pytest.mark.parametrize(
    ("text", "views"),
    [
        ("X012 Wrist p.a.", "AP"),
        ("Wrist OBLI 1", "OBL"),
        ("PA semi-pronated", "OBL"),
        ("Handgelenk schräg", "OBL"),
        ("PA w/ ulnar deviation", "SCAPHOID"),
        ("STECHER", "SCAPHOID"),
        ("Scaphoid lateral", "LA"),
        ("Poignet de profil", "LA"),
        ("Radio de la main", ""),
        ("Wrist AP/OBL", "AP OBL"),
        ("Handgelenk ap/seitlich", "AP LA"),
    ],
)
def test_views_have_their_usual_names(text, views):
    assert sorted(views_in(text)) == views.split()


def test_cells_and_sides():
    cells = ["la", "Navicular", "scaphoid", "Ulnar deviation", "oblique", "PA"]
    assert [view_cell(cell) for cell in cells] == ["LA", *["SCAPHOID"] * 3, "OBL", "AP"]
    assert [sides_in(text) for text in ("de l'enfant", "Poignet droit")] == [set(), {"R"}]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            "7_PA 7_lat 7_semi-pronated 7_navicular 7_PA_ulnar_deviation 7_PA2",
            "7:AP 7:AP 7:LA 7:OBL 7:SCAPHOID 7:SCAPHOID",
        ),
        ("scaphoid_7_AP scaphoid_7_LAT", "scaphoid_7:AP scaphoid_7:LA"),
        ("7_L_AP0 7_L_LAT0 7_L_AP1 7_L_LAT1", "7-0:AP 7-0:LA 7-1:AP 7-1:LA"),
        ("7_AP_1 7_AP_2 7_LAT 7_UD 7_scaphoid_2", "7:AP 7:AP 7:LA 7:SCAPHOID 7:SCAPHOID"),
        ("wrist_AP wrist_AP_2 7_AP 7-2_LAT", "7:AP 7-2:LA wrist:AP wrist-2:AP"),
        ("AP1 AP2", "in-1:AP in-2:AP"),
        ("p1_AP P1_LAT", "P1:AP P1:LA"),
        ("train/7_AP val/7_LAT", "7:AP 7:LA"),
        ("0a1b2c3d-7_AP 12345678-7_LAT", "7:AP 7:LA"),
        ("7_AP_0123456789abcdef fedcba9876543210.7_LAT", "7:AP 7:LA"),
        ("7_wrist_AP 7_elbow_AP", "7_wrist:AP"),
        ("20240101-7_AP 20240202-7_LAT", "20240101-7:AP 20240202-7:LA"),
        ("ab123456-AP cd123456-LAT", "ab123456:AP cd123456:LA"),
    ],
)
def test_names_give_studies(tmp_path, names, expected):
    folder = write_images(tmp_path / "in", *(f"{name}.png" for name in names.split()))
    images = prepared(folder, tmp_path / "out")
    assert " ".join(images.study + ":" + images.view) == expected


def test_numbered_visits_stay_one_patient(tmp_path):
    names = [f"7_{v}{n}.png" for v in ("AP", "LAT") for n in (0, 1)]
    assert set(prepared(write_images(tmp_path / "in", *names), tmp_path / "out").patient) == {"7"}


def test_the_bones_name_is_a_view_only_where_it_is_not_the_examinations(tmp_path):
    series = {1: ["Wrist PA", "Wrist LAT", "Scaphoid"], 2: ["Scaphoid PA", "Scaphoid LAT"]}
    images = [(n, view("", SeriesDescription=text)) for n in series for text in series[n]]
    found = prepared(write_export(tmp_path / "in", *images), tmp_path / "out")
    assert list(found.view) == ["AP", "LA", "SCAPHOID", "AP", "LA"]


def test_one_description_on_all_images_names_no_view(tmp_path):
    text = {"SeriesDescription": "Zapesti AP bocni"}
    images = [(1, view("", **text))] * 2 + [
        (2, view(position, **text)) for position in ("AP", "LL")
    ]
    images.append((3, view("", SeriesDescription="Ranne ap/sivu")))
    found = prepared(write_export(tmp_path / "in", *images), tmp_path / "out")
    assert rows(found, "study", "view") == ["A2 AP", "A2 LA"]


def test_copies_raw_twins_and_other_parts_are_left_out(tmp_path):
    raw = {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}
    export = write_export(
        tmp_path / "in",
        (1, view("PA", **raw)),
        (1, view("PA", BodyPartExamined="WRIST")),
        (1, view("LL", BodyPartExamined="WRIST", SeriesDescription="Ellenbogen seitlich")),
        (2, view("PA", **raw)),
    )
    shutil.copy(export / "PA0/ST0/IM1", export / "PA0/ST0/IM1-again")
    assert rows(prepared(export, tmp_path / "out"), "file") == ["IM1", "IM3"]
    assert {name: why.split(":")[0] for name, why in reasons(tmp_path / "out").items()} == {
        "IM0": "an unprocessed twin",
        "IM1-again": "an exact copy",
        "IM2": "another body part",
    }
    assert set(read_text_table(tmp_path / "out/left_out.csv").kind) == {"image"}


def test_an_export_of_hips_is_kept(tmp_path):
    images = [(1, view("AP", BodyPartExamined="HIP")), (2, view("AP"))]
    assert len(prepared(write_export(tmp_path / "in", *images), tmp_path / "out")) == 2


def test_a_study_of_13_images_is_refused_by_name(tmp_path, cohort_dir):
    export = write_export(tmp_path / "in", *[(7, view("AP"))] * 7, *[(7, view("LL"))] * 6)
    with pytest.raises(InputError, match="Study A7 has 13 images"):
        prepared(export, tmp_path / "out")
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[:12, "study"] = "big"
    with pytest.raises(InputError, match="Study big has 13 images"):
        load_cohort(cohort_dir, 3)


def test_spellings_are_one_patient_and_one_subgroup(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        images["fold"], images["cast"] = "", "Yes"
        images.loc[:3, "patient"], images.loc[4:7, "patient"] = "P1", "00177"
    clean = load_cohort(cohort_dir, None)
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[[2, 6], "patient"], images.loc[:5, "cast"] = ["p1", "177"], "yes"
    assert load_cohort(cohort_dir, None).content_hash == clean.content_hash


def test_the_tags_join_a_patient_whom_the_sheet_splits(tmp_path, capsys):
    export = write_export(
        tmp_path / "in", *[(n, view("PA", PatientID=f"ID{n // 3}")) for n in range(1, 5)]
    )
    images = with_sheet(export, "accession,patient,fractured\nA1,Ann,1\nA2,Anne,1\nA3,Bo,0\nA4,,0")
    assert list(images.patient) == ["Ann", "Ann", "Bo", "Bo"]
    assert "Ann = Anne" in capsys.readouterr().out
    with pytest.raises(InputError, match="PatientID ID0, but the sheet gives it ID1"):
        with_sheet(export, "accession,patient,fractured\nA1,ID0,1\nA2,ID1,1\nA3,ID1,0")


def test_a_constant_patient_id_joins_nobody(tmp_path, capsys):
    export = write_export(tmp_path / "in", *[(n, view("PA", PatientID="12345")) for n in range(10)])
    assert prepared(export, tmp_path / "out").patient.nunique() == 10
    assert "PatientID 12345 is taken for a placeholder" in capsys.readouterr().out


def test_a_merged_cell_holds_for_its_rows_and_its_blank_in_a_csv_is_an_error(tmp_path):
    folder, book = write_images(tmp_path / "in", "a_AP.png", "b_AP.png"), openpyxl.Workbook()
    for row in [("patient", "study", "fractured"), ("P1", "a", 1), (None, "b", 0)]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "s.xlsx")
    assert set(prepared(folder, tmp_path / "out", f"sheet={tmp_path}/s.xlsx").patient) == {"P1"}
    for cell, cause in [("", "merged cell"), ("1.2E+11", "rounded"), ("''", "the name or")]:
        with pytest.raises(InputError, match=f"row 3: patient is .*{cause}"):
            with_sheet(folder, f"patient,study,fractured\nP1,a,1\n{cell},b,0")


def test_two_patients_or_visits_are_never_repeats(tmp_path):
    export = write_export(tmp_path / "in", (1, view("PA")), (2, view("PA")))
    images = with_sheet(export, "accession,Study ID,patient,fractured\nA1,1,001,1\nA2,1,002,0")
    assert rows(images, "study", "fractured") == ["001-1 1", "002-1 0"]
    with pytest.raises(InputError, match="Study 1 has images of different patients"):
        with_sheet(export, "accession,Study ID,fractured\nA1,1,1\nA2,1,1")

    dates = [(1, view("PA", StudyDate=date)) for date in ("20240101", "20240301")]
    images = prepared(write_export(tmp_path / "dated", *dates), tmp_path / "out")
    assert list(images.study) == ["A1-20240101", "A1-20240301"]

    names = [f"{patient}_{view}.png" for patient in "ab" for view in ("AP", "LA")]
    text = "".join(f"{name},1,L\n" for name in names)
    with pytest.raises(InputError, match="Study 1 joins a and b"):
        with_sheet(write_images(tmp_path / "named", *names), f"path,Study ID,side\n{text}")

    folder = write_images(tmp_path / "plain", "x.png", "y.png")
    assert with_sheet(folder, "file,patient,view\nx.png,1,AP\ny.png,1,AP").empty
    assert "maybe two visits" in reasons(tmp_path / "out")["x.png"]


@pytest.mark.parametrize("key", ["study", "patient", "accession"])
def test_a_row_finds_its_images_without_their_zeros_and_folders(tmp_path, key):
    folder = write_images(tmp_path / "in", "a/00123_AP.png", "a/00123_LAT.png", "00124/AP.png")
    assert list(
        with_sheet(folder, f"{key},fractured\n123,1\n124,0").fractured.sort_values()
    ) == list("011")


def test_a_patients_row_does_not_label_several_visits(tmp_path):
    export = write_export(tmp_path / "in", *[(n, view("PA", PatientID="7")) for n in (1, 2)])
    with pytest.raises(InputError, match="row 2: it matches several visits"):
        with_sheet(export, "patient,fractured\n7,1")


@pytest.mark.parametrize(
    "notes", [['"old', "", ""], ['"old', "", 'scar 2"'], ["", "", '"old'], ['"a', '"b', ""]]
)
def test_an_unclosed_quote_is_named(tmp_path, notes):
    folder = write_images(tmp_path / "in", "0_AP.png")
    text = "study,fractured,note\n" + "".join(f"{n},1,{note}\n" for n, note in enumerate(notes))
    line = 2 + next(n for n, note in enumerate(notes) if note)
    with pytest.raises(InputError, match=f"line {line}: a cell opens a quote"):
        with_sheet(folder, text)


def test_a_note_may_span_lines_and_hold_quotes(tmp_path):
    folder = write_images(tmp_path / "in", "0_AP.png", "1_AP.png")
    images = with_sheet(folder, 'study,fractured,note\n0,1,"a, b\nc, d"\n1,0,2" scar')
    assert list(images.note) == ["a, b\nc, d", '2" scar']
