import cv2
import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import CohortError
from tests.helpers import SHARED, edit_table, needs_shared, read_text_table


def errors_of(root, fold=3):
    with pytest.raises(CohortError) as caught:
        load_cohort(root, fold)
    return str(caught.value)


def test_one_message_lists_every_error_with_file_and_row(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        (cohort_dir / images.path[0]).unlink()
        (cohort_dir / images.path[1]).write_text("not a image")
        images.loc[2, ["bone_x1", "bone_x2"]] = "900", "950"
        images.loc[[4, 5], "patient"] = images.patient[6]
        images.loc[9, "view"] = "axial"
        images.loc[10, "fractured"] = "perhaps"
        images.loc[12, "bone_y2"] = ""
        images.loc[15, "fractured"] = "0"
        images.loc[16, "fold"] = ""
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[2, "cx"] = "-40"
        fractures.loc[3, "path"] = "images/unknown.png"
        fractures.loc[4, "path"] = images.path[2]
        fractures.loc[5, "w"] = "0"
    lines = errors_of(cohort_dir, fold=7).splitlines()
    for place, cause in [
        ("images.csv row 2:", "is missing"),
        ("images.csv row 3:", "cannot be read"),
        ("images.csv row 4:", "lies outside"),
        ("images.csv rows 6, 7, 8, 9:", "is in folds 2 and 3"),
        ("images.csv row 11:", "Write AP, LA, OBL or SCAPHOID"),
        ("images.csv row 12:", "'perhaps'"),
        ("images.csv row 14:", "incomplete"),
        ("images.csv rows 16, 17:", "differ in fractured"),
        ("images.csv row 18:", "no fold"),
        ("images.csv:", "fold 7 does not exist"),
        ("fractures.csv row 4:", "lies outside"),
        ("fractures.csv row 5:", "is not in images.csv"),
        ("fractures.csv row 6:", "fractured is 0"),
        ("fractures.csv row 7:", "is empty"),
    ]:
        assert any(place in line and cause in line for line in lines), (place, cause)


def test_a_training_set_with_one_class_is_refused(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.fractured == "1", "fold"] = "3"
    assert "has no fractured study" in errors_of(cohort_dir)


def test_a_study_of_more_than_12_images_is_refused_by_name(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        healthy = images.index[images.fractured == "0"]
        images.loc[healthy[:12], ["study", "patient", "side", "fold"]] = "crowd", "crowd", "L", "0"
    assert load_cohort(cohort_dir, 3).images.study.value_counts()["crowd"] == 12
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[healthy[:14], ["study", "patient", "side", "fold"]] = "crowd", "crowd", "L", "0"
    assert all(text in errors_of(cohort_dir) for text in ("crowd", "12"))


def test_a_patient_with_a_copy_of_a_test_image_is_left_out(cohort_dir):
    original = cv2.imread(cohort_dir / "images/phantom0003-AP.png")
    cv2.imwrite(cohort_dir / "images/phantom0001-LA.png", original)  # the same pixels, in colour
    for fold, left_out in [(3, ["phantom0001"] * 2), (1, ["phantom0003"] * 2), (0, [])]:
        cohort = load_cohort(cohort_dir, fold)
        assert list(cohort.images.study[cohort.parts.isna()]) == left_out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no column study"),
        (b"study,patient,view,path\n", "no column fractured"),
        (b"study,patient,view,path,fractured\n", "has no rows"),
        (b"study,patient,view,path,fractured\nRen\xe9,1,AP,a.png,0", "not UTF-8"),
        (b"study,patient,view,path,fractured,View\n", "view stands twice"),
        (b"study,patient,view,path,fractured\n1,1,AP,a,b.png,0", "row 2: more cells"),
        (b"study,patient,view,path,fractured\n,,,a.png,", "row 2: study is empty"),
        (b"study;patient;view;path;fractured;bone_x1\n1;1;AP;a.png;0;1,234", "thousands"),
    ],
)
def test_a_broken_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "images.csv").write_bytes(content)
    assert cause in errors_of(tmp_path)


def test_a_folder_without_a_cohort_says_what_is_expected(tmp_path):
    assert "the folder that holds images.csv" in errors_of(tmp_path / "nowhere")


def save_untidily(path, rng):
    table = read_text_table(path).sample(frac=1, random_state=rng)
    separator = rng.choice([",", ";", "\t"])
    table["path"] = "./" + table.path.str.replace("/", rng.choice(["/", "\\"]))
    if "view" in table:
        table["view"] = table.view.map({"AP": " pa", "LA": "Lateral "})
        table["fractured"] = table.fractured.map({"1": "Yes", "0": "no"})
    if separator != ",":
        for column in table.filter(regex="^(bone_|c[xy]|[wh]$|angle)"):
            table[column] = table[column].str.replace(".", ",")
    table = table[rng.permutation(table.columns)].rename(columns=lambda name: f" {name.upper()}")
    lines = table.to_csv(sep=separator, index=False).splitlines()
    lines.insert(rng.integers(1, len(lines)), separator * 3)
    path.write_text("\r\n".join(["Wrist study, 2024", "", *lines, ""]), "utf-8-sig", newline="")


@pytest.mark.parametrize("seed", range(6))
def test_tables_as_people_save_them_give_the_same_cohort(phantoms, cohort_dir, seed):
    rng = np.random.default_rng(seed)
    save_untidily(cohort_dir / "images.csv", rng)
    save_untidily(cohort_dir / "fractures.csv", rng)
    clean, untidy = load_cohort(phantoms, 3), load_cohort(cohort_dir, 3)
    pd.testing.assert_frame_equal(untidy.images, clean.images, check_like=True)
    pd.testing.assert_frame_equal(untidy.fractures, clean.fractures)
    assert untidy.content_hash == clean.content_hash


def test_an_accent_is_found_however_it_is_spelt(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        (cohort_dir / images.path[2]).rename(cohort_dir / "e\u0301.png")
        images.loc[2, "path"] = "\u00e9.png"
    assert len(load_cohort(cohort_dir, 3).images) == 60


def test_a_study_is_unlabelled_only_without_any_label_or_box(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[[0, 1, 2, 6, 7], "fractured"] = ""
    errors = errors_of(cohort_dir)
    assert all(text in errors for text in ["2 errors", "rows 2, 3: study", "row 4: study"])


def test_names_stay_text(cohort_dir):
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[[0, 1], "study"] = "00123"
        images.loc[[2, 3], "study"] = "NA"
        images["diagnosis"] = images["sha256"] = "None"
    images = load_cohort(cohort_dir, 3).images
    assert {"00123", "NA"} <= set(images.study)
    assert set(images.diagnosis) == {"None"}


def test_the_hash_follows_the_images_bytes(phantoms, cohort_dir):
    with (cohort_dir / "images/phantom0001-AP.png").open("ab") as file:
        file.write(b"\0")
    assert load_cohort(cohort_dir, 3).content_hash != load_cohort(phantoms, 3).content_hash


@needs_shared
def test_the_real_cohort_loads_with_its_own_folds():
    cohort = load_cohort(SHARED / "wrist-pairs", 3)
    assert cohort.images.study.nunique() == 191
    assert set(cohort.part("test").fold) == {3}
    assert not cohort.synthetic
