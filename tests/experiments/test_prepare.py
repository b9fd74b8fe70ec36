import shutil
import unicodedata

import openpyxl
import pytest
from pydicom import uid

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.images.radiograph import decode_radiograph
from datamodules.importers.draft import ImageFile
from datamodules.importers.lookup import ImageLookup
from tests.dicom_files import dataset, noise, save
from tests.exports import prepared, reasons, rows, view, write_export, write_images
from tests.helpers import edit_table, python, quick_run, read_text_table


@pytest.mark.parametrize(
    ("frontal", "lateral", "study"),
    [
        ("00123-AP0.png", "00123-LAT0.png", "00123"),
        ("00123_pa.PNG", "00123_lat.png", "00123"),
        ("00123AP.png", "00123 Lateral.png", "00123"),
        ("00123/AP.png", "00123/LA.png", "00123"),
        ("AP/00123.png", "lat/00123.png", "00123"),
        ("PA00123_L_AP.png", "PA00123_lat_left.png", "PA00123"),
        ("wrist_ap_7.png", "wrist_la_7.png", "wrist-7"),
        ("Zoéla_AP.png", "Zoéla_LA.png", "Zoéla"),
    ],
)
def test_views_pair_by_file_name(tmp_path, capsys, frontal, lateral, study):
    images = prepared(write_images(tmp_path / "in", frontal, lateral), tmp_path / "out")
    assert rows(images, "study", "patient", "view") == [
        f"{study} {study} {v}" for v in ("AP", "LA")
    ]
    assert (tmp_path / "out" / images.path[0]).samefile(tmp_path / "in" / frontal)
    assert "follow-ups may cross folds" in capsys.readouterr().out


def test_views_and_wrists_pair_by_dicom_tags(tmp_path, capsys):
    export = write_export(
        tmp_path / "in",
        (1, view("PA", "L")),
        (1, view("LL", "L")),
        (1, view("", SeriesDescription="Wrist AP right")),
        (1, view("", Laterality="R", SeriesDescription="LAT")),
        (1, view("PA", "R", SeriesDescription="PA oblique")),
        (1, view("PA")),
        (2, view("PA", "L", AcquisitionTime="1015")),
        (2, view("PA", "L", AcquisitionTime="1010")),
        (2, view("PA", "L", SeriesDescription="lateral")),
        (2, view("", "L", SeriesDescription="Wrist PA and lateral")),
        (3, view("", SeriesDescription="Radio de la main")),
        *[(4, view(position)) for position in ("AP", "LL", "AP", "LL")],
    )
    images = prepared(export, tmp_path / "out")
    assert rows(images, "study", "patient", "view", "side", "file") == [
        "A1-L 001 AP L IM0",
        "A1-L 001 LA L IM1",
        "A1-R 001 AP R IM2",
        "A1-R 001 LA R IM3",
        "A1-R 001 OBL R IM4",
        "A2 002 AP L IM6",
        "A2 002 AP L IM7",
    ]
    undecided = read_text_table(tmp_path / "out/undecided.csv")
    assert set(rows(undecided, "file")) == {f"IM{n}" for n in (5, *range(8, 15))}
    assert "follow-ups" not in capsys.readouterr().out


def test_an_accession_number_shared_by_visits_joins_nothing(tmp_path):
    same = {"AccessionNumber": "ANON"}
    export = write_export(tmp_path / "in", (1, view("AP", **same)), (2, view("LL", **same)))
    assert list(prepared(export, tmp_path / "out").study) == ["1.2.1", "1.2.2"]


def test_the_users_answers_decide_views_and_are_kept(tmp_path):
    folder, out = write_images(tmp_path / "in", "a_AP.png", "x.png", "y.png"), tmp_path / "out"
    assert rows(prepared(folder, out), "study", "view") == ["a AP"]
    with edit_table(out / "undecided.csv") as answers:
        answers[["view", "study"]] = [["lat", "a"], ["skip", ""]]
    write_images(folder, "a_AP.png", "x.png", "y.png", "z.png")
    for sheet in ([], [f"sheet={out}/undecided.csv"]):
        assert rows(prepared(folder, out, *sheet), "study", "view") == ["a AP", "a LA"]
        answers = read_text_table(out / "undecided.csv")
        assert rows(answers, "file", "view") == ["x.png lat", "y.png skip", "z.png "]


def test_a_workbook_of_studies_joins_on_accession_or_uid_and_side(tmp_path):
    export = write_export(
        tmp_path / "in",
        *[(1, view(position, side)) for side in "LR" for position in ("PA", "LL")],
        (2, view("PA", AccessionNumber="00077")),
        (3, view("PA", "R")),
        (4, view("PA")),
        (5, view("PA", "L")),
    )
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    tab = book.create_sheet()
    for row in [
        ["Wrists, 2024"],
        [],
        ["Accession Number", "StudyInstanceUID", "Side", "Fractured", "Cast"],
        ["a1", None, "Left", "yes", "=no"],
        ["A1", None, "R", False, 0],
        [77, None, "L", 1.0, 1],
        [None, "1.2.3", None, 0, 1],
        ["A5", None, "R", 1, 1],
        ["A9", None, "R", 1, 1],
    ]:
        tab.append(row)
    tab["A6"].number_format, tab["E4"].data_type = "00000", "s"
    book.save(tmp_path / "sheet.xlsx")
    images = prepared(export, tmp_path / "out", f"sheet={tmp_path}/sheet.xlsx")
    assert rows(images.drop_duplicates("study"), "study", "side", "fractured", "cast") == [
        "00077 L 1 1",
        "A1-L L 1 '=no",
        "A1-R R 0 0",
        "A3 R 0 1",
    ]
    assert reasons(tmp_path / "out") == {
        **dict.fromkeys(["IM6", "IM7"], "not in the sheet"),
        "sheet.xlsx row 8 (A5 R)": "a row that matches no image",
        "sheet.xlsx row 9 (A9 R)": "a row that matches no image",
    }


def test_wrists_that_the_sheet_names_apart_stay_one_patient(tmp_path):
    folder = write_images(tmp_path / "in", "7_L_AP.png", "7_R_AP.png")
    (tmp_path / "s.csv").write_text("path,study,fractured\n7_L_AP.png,a,1\n7_R_AP.png,b,0")
    images = prepared(folder, tmp_path / "out", f"sheet={tmp_path}/s.csv")
    assert rows(images, "study", "patient") == ["a 7", "b 7"]


def test_a_sheet_as_people_save_it_gives_the_same_cohort(tmp_path):
    folder = write_images(tmp_path / "in", unicodedata.normalize("NFD", "é/1.png"), "f/1.png")
    clean = "study,patient,view,path,fractured,bone_x1,bone_y1,bone_x2,bone_y2\n"
    clean += "01,002,AP,é/1.png,1,1.5,2,20,30\n01,002,LA,f/1.png,1,,,,\n"
    untidy = "\ufeffMy wrists;;\r\n\r\n Study ;Patient ID;VIEW;File name;Fractured;"
    untidy += (
        "Bone X1;bone_y1;bone_x2;bone_y2\r\n01 ;002; pa;C:\\data\\é\\1.PNG;Yes;1,5;2;20;30\r\n"
    )
    untidy += ";;;;\r\n01;002;Lateral;.\\F\\1.png;TRUE\r\n"
    for name, text in [("clean", clean), ("untidy", untidy)]:
        (tmp_path / f"{name}.csv").write_bytes(text.encode())
        images = prepared(folder, tmp_path / name, f"sheet={tmp_path}/{name}.csv")
        assert rows(images, "study", "patient", "view", "bone_x1") == [
            "01 002 AP 1.5",
            "01 002 LA ",
        ]
    assert (tmp_path / "clean/images.csv").read_text() == (
        tmp_path / "untidy/images.csv"
    ).read_text()


def test_a_name_that_fits_several_images_is_refused(tmp_path):
    folder = write_images(tmp_path / "in", "a/AP.png", "b/AP.png")
    (tmp_path / "s.csv").write_text("path,fractured\nAP.png,1")
    with pytest.raises(InputError, match=r"row 2: AP\.png fits 2 images"):
        prepared(folder, tmp_path / "out", f"sheet={tmp_path}/s.csv")


def test_other_files_are_counted_and_broken_radiographs_are_errors(tmp_path, capsys):
    export = write_export(tmp_path / "in", (1, view("PA")), (1, view("PA", Modality="CT")))
    write_images(export, "thumbnails/a_AP.png", "._a_AP.png")
    save(dataset(None, SOPClassUID=uid.BasicTextSRStorage), export / "report.dcm")
    save(dataset(None, SOPClassUID=uid.MediaStorageDirectoryStorage), export / "DICOMDIR")
    (export / "Thumbs.db").write_text("x")
    (export / "loop").symlink_to(export)
    assert len(prepared(export, tmp_path / "out")) == 1
    counts = "other DICOM objects: 3; hidden files: 1; other files: 1; thumbnails: 1"
    assert counts in capsys.readouterr().out

    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    save(dataset(None), export / "empty")
    save(dataset(noise(0, (4, 20, 20))), export / "film")
    (export / "text.dcm").write_text("x")
    write_images(export, "zo\udce9_AP.png")
    with pytest.raises(InputError, match=r"(?s)4 \w+:.*no pixels.*frames.*text\.dcm.*not UTF-8"):
        prepared(export, tmp_path / "out")
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_edited_tables_are_replaced_only_on_request(tmp_path):
    folder = write_images(tmp_path, "a_AP.png")
    prepared(folder, folder)
    with edit_table(folder / "images.csv") as images:
        images["fractured"] = "1"
    with pytest.raises(InputError, match=r"were edited.*images\.csv"):
        prepared(folder, folder)
    with pytest.raises(InputError, match="would be replaced"):
        prepared(folder, folder, "overwrite=true", f"sheet={folder}/images.csv")
    assert rows(prepared(folder, folder, "overwrite=true"), "path", "fractured") == ["a_AP.png "]


def test_the_page_shows_copies_and_stray_fractures_and_keeps_text_as_text(tmp_path):
    folder = write_images(tmp_path / "in", "<b>_AP.png", "c_AP.png")
    save(dataset(noise(0), ViewPosition="AP", PatientID="copy"), folder / "again")
    (tmp_path / "c_AP.txt").write_text("0 0.2 0.2 0.2 0.2\n1 0.8 0.8 0.2 0.1")
    labels = [f"labels={tmp_path}/c_AP.txt", "format=yolo-obb"]
    prepared(folder, tmp_path / "out", *labels, "bone_classes=0", "fracture_classes=1")
    page = (tmp_path / "out/check.html").read_text()
    assert "<li>&lt;b&gt;_AP.png (patient &lt;b&gt;), again (patient copy)</li>" in page
    assert "outside their bone</h2>\n<ul><li>c_AP.png</li>" in page
    assert (page.count("<image "), page.count("<polygon ")) == (4, 4)


def test_a_dicom_export_gets_to_a_training_run(phantoms, tmp_path):
    sheet = read_text_table(phantoms / "images.csv")
    for row in sheet.itertuples():
        pixels = 65535 - decode_radiograph(phantoms / row.path)
        save(dataset(pixels, 16, "MONOCHROME1"), tmp_path / "PACS (é)" / row.path[:-4])
    sheet.loc[[0, 1], "fractured"] = ""
    sheet.loc[[6, 7], "study"] = "=1+1"
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    arguments = ["images=PACS (é)", "sheet=sheet.csv", "out=2024"]
    done = python("-m", "experiments.prepare", *arguments, cwd=tmp_path)
    assert "Train with: python -m experiments.run data=2024" in done.stdout, done.stderr

    moved = tmp_path / "moved"
    for name in ("2024", "PACS (é)"):
        shutil.move(tmp_path / name, moved / name)
    cohort = load_cohort(moved / "2024", 3)
    assert (cohort.unlabelled, cohort.images.study.nunique()) == (1, 29)
    assert "=1+1" in set(quick_run(moved / "2024", tmp_path / "run").test.studies.study)


@pytest.mark.parametrize(
    ("image", "named", "fits"),
    [
        ("p002/AP.png", "C:/labels/p001/AP.png", False),
        ("LA/7.png", "export/AP/7.png", False),
        ("2024/00123_AP.png", "C:/Users/me/wrists/00123_AP.png", True),
    ],
)
def test_a_label_for_another_folders_image_is_not_attached(tmp_path, image, named, fits):
    images = [ImageFile(tmp_path / name, name) for name in (image, "AP/8.png")]
    assert ImageLookup(images).find(named) == images[:fits]


@pytest.mark.parametrize("stray", ["7_AP.png", "7_extra.png"])
def test_a_fracture_on_an_undecided_image_keeps_its_visit_from_being_healthy(tmp_path, stray):
    names = ["7_L_AP.png", "7_R_AP.png", "77_AP.png", stray]
    images, labels = write_images(tmp_path / "in", *names), tmp_path / "labels"
    labels.mkdir()
    (labels / "classes.txt").write_text("scaphoid\nfracture\n")
    for name in names:
        (labels / name).with_suffix(".txt").write_text(f"{int(name == stray)} 0.5 0.5 0.3 0.2\n")
    table = prepared(images, tmp_path / "out", f"labels={labels}", "format=yolo-obb")
    assert rows(table, "study", "fractured") == ["7-L ", "7-R ", "77 0"]
