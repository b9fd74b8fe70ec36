import subprocess
import sys

import cv2
import numpy as np
import pytest

from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.radiograph import read_image
from datamodules.images.study_checks import read_study
from tests.dicom_files import dataset, noise, save

VISIT = {"PatientID": "P1", "StudyInstanceUID": "1.2.3", "StudyDate": "20240101"}


def test_a_file_and_its_dataset_read_alike_with_their_tags(tmp_path):
    data = dataset(noise(0), **VISIT, ViewPosition="LL", Laterality="R", PixelSpacing=[0.1, 0.2])
    from_file = read_image(str(save(data, tmp_path / "IM1")))
    del data.file_meta
    for image in (from_file, read_image(data)):
        assert (image.view, image.side, image.patient, image.visit) == ("LA", "R", "P1", "1.2.3")
        assert image.spacing == (0.2, 0.1)
        np.testing.assert_array_equal(image.pixels, read_image(noise(0)).pixels)
    assert not hasattr(data, "file_meta")


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.2]}, (0.2, 0.3)),
        ({"PixelSpacing": None, "PixelAspectRatio": [4, 2]}, (1, 2)),
        ({"PixelAspectRatio": [1, 1]}, None),
    ],
)
def test_spacing_falls_back_to_the_next_tag(tags, spacing):
    assert read_image(dataset(noise(0), **tags)).spacing == spacing


def test_the_view_comes_from_the_name_unless_it_is_given(tmp_path):
    cv2.imwrite(str(path := tmp_path / "007_lat.png"), noise(0))
    assert (read_image(path).view, read_image(path, View.AP).view) == (View.LA, View.AP)


def test_every_image_gets_the_studys_side():
    sources = [(dataset(noise(0), Laterality="R"), View.AP), (noise(1), None)]
    assert [(image.view, image.side) for image in read_study(sources)] == [("AP", "R"), (None, "R")]
    assert read_study(sources[1:], "left")[0].side == "L"


@pytest.mark.parametrize(
    ("seed", "tags", "side", "cause"),
    [
        (0, {}, "", "same image"),
        (1, {"PatientID": "P2"}, "", "different patients"),
        (1, {"StudyInstanceUID": "1.2.4"}, "", "different visits"),
        (1, {"StudyDate": "20240115"}, "", "different visits"),
        (1, {"Laterality": "L"}, "", "different wrists"),
        (1, {"ViewPosition": "PA"}, "", "tagged as AP"),
        (1, {}, "L", "marked as R"),
        (1, {}, "both", "neither"),
    ],
)
def test_contradictions_are_refused(seed, tags, side, cause):
    ap, la = dataset(noise(0), **VISIT, Laterality="R"), dataset(noise(seed), **VISIT | tags)
    with pytest.raises(InputError, match=cause):
        read_study([(ap, View.AP), (la, View.LA)], side)


def test_two_dicom_studies_of_one_request_are_one_visit():
    views = [dataset(noise(n), StudyInstanceUID=f"1.{n}", AccessionNumber="A") for n in (1, 2)]
    assert len(read_study([(view, None) for view in views])) == 2


@pytest.mark.parametrize("count", [0, 13])
def test_a_study_has_1_to_12_images(count):
    with pytest.raises(InputError, match="1 to 12"):
        read_study([(noise(seed), None) for seed in range(count)])


def test_reading_a_study_needs_neither_torch_nor_pandas():
    code = "import sys, datamodules.images.study_checks; print({'torch','pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
