import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from datamodules import read_radiograph
from datamodules.errors import InputError
from tests.helpers import SHARED, needs_shared

RAMP = np.linspace(0, 1, 60 * 40).reshape(60, 40)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("8-bit.png", (RAMP * 255).round().astype(np.uint8)),
        ("12-bit.png", (RAMP * 4095).round().astype(np.uint16)),
        ("16-bit.tif", (RAMP * 65535).round().astype(np.uint16)),
        ("colour.bmp", np.dstack([(RAMP * 255).round().astype(np.uint8)] * 3)),
        ("12-bit colour é.png", np.dstack([(RAMP * 4095).round().astype(np.uint16)] * 3)),
    ],
)
def test_one_exposure_reads_alike_in_each_encoding(tmp_path, name, pixels):
    path = tmp_path / name
    cv2.imencode(path.suffix, pixels)[1].tofile(path)
    picture = read_radiograph(path)
    assert picture.dtype == np.float32
    np.testing.assert_allclose(picture, RAMP, atol=0.003)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tiff_with_white_as_zero_reads_with_the_bone_bright(tmp_path, dtype):
    pixels = ((1 - RAMP) * np.iinfo(dtype).max).round().astype(dtype)
    (tmp_path / "a.tif").write_bytes(imagecodecs.tiff_encode(pixels, photometric="miniswhite"))
    np.testing.assert_allclose(read_radiograph(tmp_path / "a.tif"), RAMP, atol=0.003)


def test_exif_rotation_is_applied_as_viewers_do(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray((RAMP * 255).astype(np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    np.testing.assert_allclose(read_radiograph(tmp_path / "a.jpg"), np.rot90(RAMP, -1), atol=0.03)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (200, 200), np.uint8)
    encoded = cv2.imencode(suffix, noise)[1]
    encoded[: len(encoded) * 2 // 3].tofile(tmp_path / f"cut{suffix}")
    with pytest.raises(InputError, match=f"cut{suffix}"):
        read_radiograph(tmp_path / f"cut{suffix}")


@pytest.mark.parametrize("side", [10_001, 20_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    Image.new("1", (side, side)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="megapixels"):
        read_radiograph(tmp_path / "huge.png")


@needs_shared
def test_real_16_bit_pictures_use_the_whole_range():
    paths = list((SHARED / "radiographs").glob("0001_*.png"))
    assert len(paths) == 2
    for picture in map(read_radiograph, paths):
        assert (picture.min(), picture.max()) == (0, 1)
        assert 0.1 < picture.mean() < 0.6
