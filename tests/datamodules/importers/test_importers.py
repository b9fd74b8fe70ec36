import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from shapely import Polygon

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, UPRIGHT_COLUMNS, to_corners
from datamodules.importers import fracatlas
from datamodules.importers.shapes import smallest_box
from tests.dicom_files import noise
from tests.helpers import SHARED, needs_shared, prepared, quick_run, read_text_table

SAMPLES = SHARED / "annotation-samples"
SAMPLE_LABELS = {
    "cvat": "cvat.xml",
    "coco": "coco.json",
    "labelstudio": "labelstudio.json",
    **{name: name for name in ("labelme", "yolo-obb", "rolabelimg", "ncku")},
}


def by_file_name(table):
    return table.assign(path=table.path.str.rpartition("/")[2]).set_index("path")


@needs_shared
@pytest.mark.parametrize("sheet", [[], [f"sheet={SAMPLES}/sheet.csv"]])
@pytest.mark.parametrize("name", SAMPLE_LABELS)
def test_each_format_imports_the_samples(tmp_path, name, sheet):
    labels = [f"labels={SAMPLES / SAMPLE_LABELS[name]}", f"format={name}"]
    images = prepared(SAMPLES / "images", tmp_path, *labels, *sheet)
    expected = read_text_table(SAMPLES / "sheet.csv").set_index("path")
    pd.testing.assert_frame_equal(by_file_name(images)[list(expected)], expected)
    assert list(images.patient) == list(images.study)
    for ours, theirs in [("images", "bones"), ("fractures", "fractures")]:
        expected = by_file_name(pd.read_csv(SAMPLES / f"expected-{theirs}.csv"))
        found = by_file_name(pd.read_csv(tmp_path / f"{ours}.csv"))[list(expected)]
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=0.01, rtol=0)


def test_the_smallest_box_is_shapelys():
    rng = np.random.default_rng(0)
    for _ in range(200):
        outline = rng.normal(size=(rng.integers(3, 12), 2)) * rng.uniform(3, 90, 2) + 3000
        ours = Polygon(to_corners(smallest_box(outline)[None])[0])
        hull = Polygon(outline).convex_hull
        assert ours.buffer(0.01).contains(hull)
        assert ours.area == pytest.approx(hull.minimum_rotated_rectangle.area, rel=0.01)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / "images").mkdir()
    for number, name in enumerate(["a_AP", "a_LA", "b_AP", "b_LA"]):
        cv2.imwrite(tmp_path / f"images/{name}.png", noise(number, (100, 200)))
    return tmp_path


def mark(label, points=((20, 10), (80, 30)), kind="rectangle"):
    return {"label": label, "points": points, "shape_type": kind}


def labelme(folder, name, *marks, size=(200, 100)):
    content = {"shapes": marks, "imageWidth": size[0], "imageHeight": size[1]}
    (folder / f"labels/{name}.json").write_text(json.dumps(content))


def imported(folder, name, *overrides):
    labels = [f"labels={folder}/labels", f"format={name}"]
    return prepared(folder / "images", folder / "out", *labels, *overrides)


def test_an_image_without_a_label_file_is_not_healthy(folder):
    labelme(folder, "a_AP", mark("Scaphoid"))
    labelme(folder, "b_AP", mark("scaphoid"))
    labelme(folder, "b_LA")
    assert list(imported(folder, "labelme").fractured) == ["", "", "0", "0"]
    labelme(folder, "a_AP", mark("fracture"))
    assert list(imported(folder, "labelme").fractured) == ["1", "1", "0", "0"]


def test_an_image_that_cvat_only_lists_is_not_healthy(folder):
    box = '<box label="bone" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    drawn = {"a_AP": box, "a_LA": "", "b_AP": box, "b_LA": box}
    images = "".join(f'<image name="C:\\x\\{n}.jpg">{b}</image>' for n, b in drawn.items())
    (folder / "labels/all.xml").write_text(f"<annotations>{images}</annotations>")
    assert list(imported(folder, "cvat").fractured) == ["", "", "0", "0"]


def test_an_unknown_class_is_reported_until_it_is_named(folder):
    labelme(folder, "a_AP", mark("Bruch (alt)"), mark("ruler"), mark("text"))
    with pytest.raises(InputError, match=r"a_AP\.json: the class 'Bruch \(alt\)' is unknown"):
        imported(folder, "labelme")
    names = ["fracture_classes=bruch (alt)", "ignore_classes=ruler, text"]
    assert imported(folder, "labelme", *names).fractured[0] == "1"


def test_yolo_takes_names_from_data_yaml_or_numbers(folder):
    (folder / "labels/a_AP.txt").write_text("1 0.5 0.5 0.2 0.1\n\n")
    imported(folder, "yolo-obb", "fracture_classes=1")
    (folder / "data.yaml").write_text("names:\n  0: bone\n  1: fracture\n")
    imported(folder, "yolo-obb")
    assert list(pd.read_csv(folder / "out/fractures.csv").iloc[0, 1:]) == [100, 50, 40, 10, 0]


def test_label_studio_skips_cancelled_work_and_refuses_two_opinions(folder):
    value = {"points": [[10, 10], [40, 10], [40, 30], [10, 30]], "polygonlabels": ["fracture"]}
    drawn = {"type": "polygonlabels", "original_width": 200, "original_height": 100, "value": value}

    def write(*annotations):
        task = {"data": {"image": "/data/local-files/?d=x%2Fa_AP.png"}, "annotations": annotations}
        (folder / "labels/all.json").write_text(json.dumps([task]))

    write({"result": [], "was_cancelled": True}, {"result": [drawn]})
    imported(folder, "labelstudio")
    assert list(pd.read_csv(folder / "out/fractures.csv").iloc[0, 1:]) == [50, 20, 60, 20, 0]
    write({"result": []}, {"result": [drawn]})
    with pytest.raises(InputError, match="already"):
        imported(folder, "labelstudio")


def test_one_message_lists_every_error_and_nothing_is_written(folder):
    labelme(folder, "a_AP", mark("bone"), size=(400, 200))
    labelme(folder, "a_LA", mark("fracture", kind="line"), mark("bone"), mark("bone"))
    labelme(folder, "b_AP", mark("fracture", ((300, 10), (380, 30))))
    (folder / "labels/b_LA.json").write_text('{"shapes": [')
    (folder / "images/c_AP.png").write_bytes((folder / "images/a_AP.png").read_bytes()[:900])
    rows = ["a_AP.png,1", "a_LA.png,1", "b_AP.png,no", "b_LA.png,perhaps", "c_AP.png,0", "d.png,0"]
    (folder / "sheet.csv").write_text("\n".join(["file,fractured", *rows]))
    with pytest.raises(InputError) as caught:
        imported(folder, "labelme", f"sheet={folder}/sheet.csv")
    for place, cause in [
        ("a_AP.json", "is 200×100, but was labelled as 400×200"),
        ("a_LA.json", "no area"),
        ("a_LA.json", "2 bones"),
        ("b_AP.json", "outside"),
        ("b_AP.png", "the sheet calls study b healthy"),
        ("b_LA.json", "does not read as labelme"),
        ("c_AP.png", "cut short"),
        ("sheet.csv row 5", "'perhaps'"),
        ("sheet.csv row 7", "not among the images"),
    ]:
        assert any(place in line and cause in line for line in str(caught.value).splitlines()), (
            cause
        )
    assert not (folder / "out").exists()


@needs_shared
@pytest.mark.parametrize("name", SAMPLE_LABELS)
def test_another_formats_files_are_refused(tmp_path, name):
    for other in set(SAMPLE_LABELS.values()) - {SAMPLE_LABELS[name]}:
        with pytest.raises(InputError, match="format="):
            prepared(SAMPLES / "images", tmp_path, f"labels={SAMPLES / other}", f"format={name}")


def test_predicted_boxes_come_back_through_coco(phantoms, tmp_path):
    result = quick_run(phantoms, tmp_path / "run", "hit_iou=0.001")
    labels = [f"labels={tmp_path}/run/fold3/boxes.coco.json", "format=coco"]
    images = prepared(phantoms / "images", tmp_path / "out", *labels)
    assert (images.bone_x1 != "").sum() == 12
    expected = result.test.decided(result.thresholds).boxes.query("kind == 'fracture'")
    assert len(expected) > 0
    found = pd.read_csv(tmp_path / "out/fractures.csv")
    np.testing.assert_allclose(found[ROTATED_COLUMNS], expected[ROTATED_COLUMNS], atol=0.05)


def write_fracatlas(root, images, outlines):
    """`images` maps names to files. Those with outlines are the fractured ones."""
    for name, file in images.items():
        folder = root / "images" / ("Fractured" if name in outlines else "Non_fractured")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    content = {
        "categories": [{"id": 1, "name": "fractured"}],
        "images": [{"id": name, "file_name": name} for name in outlines],
        "annotations": [
            {"image_id": name, "category_id": 1, "segmentation": [np.ravel(outline).tolist()]}
            for name, drawn in outlines.items()
            for outline in drawn
        ],
    }
    (root / fracatlas.OUTLINES).parent.mkdir(parents=True)
    (root / fracatlas.OUTLINES).write_text(json.dumps(content))


def test_fracatlas_keeps_fractures_at_the_wrist(tmp_path, capsys):
    images = {}
    for number in (351, 352, 370, 371, 379, 380, 9):
        images[f"IMG{number:07}.jpg"] = tmp_path / f"{number}.jpg"
        cv2.imwrite(tmp_path / f"{number}.jpg", noise(number, (340, 373)))
    at_wrist = [(240, 130), (250, 129), (270, 129), (270, 140), (240, 140)]
    far = [(10, 10), (30, 10), (30, 20)]
    outlines = {"IMG0000351.jpg": [at_wrist, far], "IMG0000371.jpg": [far], "IMG0000009.jpg": [far]}
    write_fracatlas(tmp_path / "FracAtlas", images, outlines)
    images = prepared(tmp_path / "FracAtlas", tmp_path / "out", "format=fracatlas")
    assert " ".join(images.study + images.view + images.fractured) == (
        "W0351AP1 W0351LA1 W0379AP0 W0379LA0"
    )
    assert list(images.loc[2, UPRIGHT_COLUMNS].astype(float)) == [237, 271, 317, 340]
    fractures = pd.read_csv(tmp_path / "out/fractures.csv")
    assert fractures.to_numpy().tolist() == [["images/IMG0000351.jpg", 255, 134.5, 30, 11, 0]]
    assert (tmp_path / "out" / images.path[0]).is_file()
    assert "missing from this download: 188" in capsys.readouterr().out


@needs_shared
def test_fracatlas_rebuilds_wrist_pairs(tmp_path):
    source = SHARED / "wrist-pairs"
    outlines = {
        path.rpartition("/")[2]: to_corners(boxes[ROTATED_COLUMNS].to_numpy())
        for path, boxes in pd.read_csv(source / "fractures.csv").groupby("path")
    }
    write_fracatlas(tmp_path / "in", {f.name: f for f in source.glob("images/*")}, outlines)
    prepared(tmp_path / "in", tmp_path / "out", "format=fracatlas")
    rebuilt, original = load_cohort(tmp_path / "out", 3), load_cohort(source, 3)
    pd.testing.assert_frame_equal(rebuilt.fractures, original.fractures)
    assert rebuilt.content_hash == original.content_hash
