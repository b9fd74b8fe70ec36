"""What makes a study healthy or fractured, and masks."""

import base64
import json

import cv2
import numpy as np
import pandas as pd
import pytest

from datamodules.errors import InputError
from datamodules.geometry.boxes import to_corners
from datamodules.importers.formats import masks
from datamodules.importers.shapes import smallest_box
from tests.exports import prepared, reasons, with_sheet, write_images

BONE = 'label="scaphoid" xtl="2" ytl="2" xbr="20" ybr="20"'
BOX = np.array([70, 50, 80, 16, 30.0])


@pytest.fixture
def label(tmp_path):
    folder = write_images(tmp_path / "in", "a_AP.png")

    def run(name, content, *overrides, file="a_AP"):
        path = tmp_path / f"{file}.{'txt' if name == 'yolo-obb' else 'data'}"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return prepared(folder, tmp_path / "out", f"labels={path}", f"format={name}", *overrides)

    return run


def cvat(marks):
    return f'<annotations><image name="a_AP.png">{marks}</image></annotations>'


def with_attribute(tool, name, value):
    if tool == "cvat":
        return cvat(f'<box {BONE}><attribute name="{name}">{value}</attribute></box>')
    if tool == "coco":
        mark = {"image_id": 1, "category_id": 1, "bbox": [2, 2, 18, 18]}
        return {
            "images": [{"id": 1, "file_name": "a_AP.png"}],
            "categories": [{"id": 1, "name": "scaphoid"}],
            "annotations": [mark | {"attributes": {"occluded": False, name: value}}],
        }
    if tool == "labelme":
        mark = {"label": "scaphoid", "points": [[2, 2], [20, 20]], "shape_type": "rectangle"}
        return {"shapes": [mark | {"attributes": {name: value}}]}
    if tool == "rolabelimg":
        box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
        more = f"<attribute><name>{name}</name><value>{value}</value></attribute>"
        more = f"<attributes>{more}</attributes>"
        return f"<annotation><object><name>scaphoid</name>{box}{more}</object></annotation>"
    place = {"x": 10, "y": 10, "width": 50, "height": 50}
    region = {"id": "r", "original_width": 32, "original_height": 40}
    result = [
        region | {"type": "rectanglelabels", "value": place | {"rectanglelabels": ["scaphoid"]}},
        region | {"type": "choices", "from_name": name, "value": place | {"choices": [value]}},
    ]
    return [{"data": {"image": "a_AP.png"}, "annotations": [{"result": result}]}]


@pytest.mark.parametrize("tool", ["cvat", "coco", "labelme", "rolabelimg", "labelstudio"])
def test_an_attribute_is_read_or_listed(label, tmp_path, tool):
    for name, value, expected in [("fractured", "true", "1"), ("state", "No fracture", "0")]:
        assert label(tool, with_attribute(tool, name, value)).fractured[0] == expected
        assert pd.read_csv(tmp_path / "out/fractures.csv").empty
    herbert = with_attribute(tool, "Herbert", "B2")
    assert label(tool, herbert).fractured[0] == ""
    assert "not understood: Herbert = B2" in str(reasons(tmp_path / "out"))
    assert label(tool, herbert, "fracture_classes=B2").fractured[0] == "1"


def test_a_field_of_a_coco_image_is_a_finding(label):
    document = with_attribute("coco", "occluded", False)
    document["images"][0] |= {"license": 0, "diagnosis": "fracture"}
    assert label("coco", document).fractured[0] == "1"


def test_tags_are_findings_and_may_not_contradict(label):
    assert label("cvat", cvat('<tag label="normal"/>')).fractured[0] == "0"
    assert label("cvat", cvat(f'<box {BONE}/><tag label="Bruch"/>')).fractured[0] == ""
    with pytest.raises(InputError, match="both as fractured and as healthy"):
        label("cvat", cvat('<tag label="normal"/><tag label="fracture"/>'))


def test_an_empty_file_is_healthy_only_on_the_users_word(label):
    for name, empty in [("yolo-obb", ""), ("rolabelimg", "<annotation/>"), ("cvat", cvat(""))]:
        assert label(name, empty).fractured[0] == ""
        assert label(name, empty, "unmarked_is_healthy=true").fractured[0] == "0"


def test_a_blank_diagnosis_or_a_lost_images_fracture_is_not_healthy(label, tmp_path):
    assert label("cvat", cvat(f"<box {BONE}/>")).fractured[0] == "0"
    labels = [f"labels={tmp_path}/a_AP.data", "format=cvat"]
    assert with_sheet(tmp_path / "in", "study,fractured\na,", *labels).fractured[0] == ""
    lost = f'<box {BONE}/></image><image name="a_LAT.png"><tag label="fracture"/>'
    assert label("cvat", cvat(lost)).fractured[0] == ""


@pytest.fixture(scope="module")
def mask():
    """The pixels whose centres lie in BOX."""
    corners = to_corners(BOX[None])[0].astype(np.float32)
    inside = [
        [cv2.pointPolygonTest(corners, (x + 0.5, y + 0.5), False) for x in range(150)]
        for y in range(100)
    ]
    return (np.array(inside) > 0).astype(np.uint8)


def runs(values):
    return np.diff([0, *np.flatnonzero(np.diff(values)) + 1, len(values)]).tolist()


def test_masks_give_the_rotated_box(mask):
    part = mask[10:, 20:]
    rle = ", ".join(map(str, runs(part.ravel())))
    rgba = np.repeat(mask.ravel() * 255, 4)
    bits = f"{len(rgba):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for number, run in enumerate(runs(rgba)):
        bits += f"111{run - 1:016b}{number % 2 * 255:08b}"
    brush = np.packbits([int(bit) for bit in bits]).tolist()
    for outline in [
        masks.coco_mask({"size": mask.shape, "counts": runs(mask.ravel("F"))}),
        masks.cvat_mask({"left": "20", "top": "10", "width": "130", "height": "90", "rle": rle}),
        masks.labelme_mask(base64.b64encode(cv2.imencode(".png", part)[1]), np.array([20, 10])),
        masks.label_studio_mask(brush, 150, 100),
    ]:
        np.testing.assert_allclose(smallest_box(outline), BOX, atol=1)


def test_cocos_compressed_mask_is_pycocotools(mask):
    encoded = pytest.importorskip("pycocotools.mask").encode(np.asfortranarray(mask))
    outline = masks.coco_mask(encoded | {"counts": encoded["counts"].decode()})
    np.testing.assert_allclose(smallest_box(outline), BOX, atol=1)
