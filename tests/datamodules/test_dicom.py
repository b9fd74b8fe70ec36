import shutil
import subprocess

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
import shapely
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, get_frame

from datamodules import read_radiograph
from datamodules.errors import InputError
from datamodules.images.radiograph import dicom_header, preview_radiograph
from tests.dicom_files import GDCM_SYNTAXES, dataset, noise, save
from tests.helpers import SHARED, needs_shared

_RAMP = np.linspace(0, 1, 96 * 64).reshape(96, 64)
IMAGE = np.where(noise(0, (96, 64)) > 200, _RAMP[::-1], _RAMP)
IMAGE[0, :2] = 0, 1
COMPRESSED = [*GDCM_SYNTAXES, uid.RLELossless]


def levels(top, low=0, dtype=np.uint16, image=IMAGE):
    return (low + image * (top - low)).round().astype(dtype)


def lut(first, entries, bits):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    item.add_new("LUTData", "US", entries.round().astype(int).tolist())
    return [item]


def clipped_by_a_window():
    stored = levels(3000, 1000)
    stored[0, :2] = 0, 4095
    return dataset(stored, 12, WindowCenter=[2000, 10], WindowWidth=[2000, 5])


def padded():
    stored = levels(1000, 0, np.int16)
    stored[0, 0] = -30000
    data = dataset(stored)
    data.add_new("PixelPaddingValue", "SS", -30000)
    return data


SQUARES = np.linspace(0, 1, 4096) ** 2
ROOT = levels(4095, image=np.sqrt(IMAGE))
EXPOSURES = {
    "8 bits": lambda: dataset(levels(255, dtype=np.uint8)),
    "12 bits": lambda: dataset(levels(4095), 12),
    "16 bits": lambda: dataset(levels(65535)),
    "MONOCHROME1": lambda: dataset(levels(0, 1023), 10, "MONOCHROME1"),
    "signed": lambda: dataset(levels(30000, -30000, np.int16)),
    "signed, 12 bits": lambda: dataset(levels(2047, -2048, np.int16), 12),
    "colour": lambda: dataset(np.dstack([levels(255, dtype=np.uint8)] * 3), 8, "RGB"),
}
DISPLAYS = {
    "inverse once": lambda: dataset(
        levels(0, 4095), 12, "MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "falling rescale": lambda: dataset(levels(0, 4095), 12, RescaleSlope=-2, RescaleIntercept=7),
    "window after rescale": lambda: dataset(
        levels(2000),
        12,
        RescaleSlope=2,
        RescaleIntercept=-1000,
        WindowCenter=1000,
        WindowWidth=4000,
    ),
    "window on MONOCHROME1": lambda: dataset(
        levels(500, 1500), 12, "MONOCHROME1", WindowCenter=1000, WindowWidth=1000
    ),
    "first of two windows": clipped_by_a_window,
    "window of width 0": lambda: dataset(levels(4095), 12, WindowCenter=0, WindowWidth=0),
    "empty window": lambda: dataset(levels(4095), 12, WindowCenter=None, WindowWidth=None),
    "window beside the values": lambda: dataset(levels(99), 12, WindowCenter=900, WindowWidth=9),
    "VOI LUT": lambda: dataset(ROOT, 12, VOILUTSequence=lut(0, SQUARES * 65535, 16)),
    "VOI LUT to 8 bits": lambda: dataset(ROOT, 12, VOILUTSequence=lut(0, SQUARES * 255, 8)),
    "modality LUT": lambda: dataset(ROOT + 9, ModalityLUTSequence=lut(9, SQUARES * 255, 8)),
    "padding": padded,
}


@pytest.mark.parametrize("syntax", [None, uid.ImplicitVRLittleEndian, *COMPRESSED])
@pytest.mark.parametrize("exposure", EXPOSURES)
def test_one_exposure_reads_alike_in_each_encoding(tmp_path, exposure, syntax):
    path = save(EXPOSURES[exposure](), tmp_path / "IM0001", syntax)
    assert not syntax or pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax
    np.testing.assert_allclose(read_radiograph(path), IMAGE, atol=0.003)


@pytest.mark.parametrize("display", DISPLAYS)
def test_rescale_windows_and_luts_are_applied(tmp_path, display):
    path = save(DISPLAYS[display](), tmp_path / "a.dcm")
    np.testing.assert_allclose(read_radiograph(path), IMAGE, atol=0.006)


@pytest.mark.parametrize("exposure", ["8 bits", "colour"])
def test_lossy_jpeg_reads_nearly_alike(tmp_path, exposure):
    path = save(EXPOSURES[exposure](), tmp_path / "a.dcm", uid.JPEGBaseline8Bit)
    np.testing.assert_allclose(read_radiograph(path), IMAGE, atol=0.03)


def test_12_bit_jpeg_that_overshoots_stays_white(tmp_path):
    saturated = (2 * IMAGE).clip(max=1)
    data = dataset(levels(1023, image=saturated), 10)
    frame = imagecodecs.jpeg8_encode(data.pixel_array, level=90, bitspersample=12)
    assert imagecodecs.jpeg8_decode(frame).max() > 1023
    data.PixelData = encapsulate([frame])
    path = save(data, tmp_path / "a.dcm", uid.JPEGExtended12Bit)
    np.testing.assert_allclose(read_radiograph(path), saturated, atol=0.05)


@pytest.mark.parametrize("syntax", [None, *COMPRESSED])
@pytest.mark.parametrize("share", [0.015, 0.5, 0.95])
def test_a_truncated_file_is_refused(tmp_path, syntax, share):
    path = save(EXPOSURES["16 bits"](), tmp_path / "cut.dcm", syntax)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\.dcm"):
        read_radiograph(path)


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_half_a_stream_in_a_whole_file_is_refused(tmp_path, syntax):
    data = pydicom.dcmread(save(EXPOSURES["16 bits"](), tmp_path / "half.dcm", syntax))
    frame = get_frame(data.PixelData, 0, number_of_frames=1)
    data.PixelData = encapsulate([frame[: len(frame) // 2]])
    with pytest.raises(InputError, match="damaged"):
        read_radiograph(save(data, tmp_path / "half.dcm"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (dataset(None), "no pixels"),
        (dataset(noise(0, (4, 20, 20))), "4 frames"),
        (dataset(noise(0), Rows=10_001, Columns=10_000), "megapixels"),
        (dataset(noise(0), PhotometricInterpretation="PALETTE COLOR"), "in grey"),
    ],
)
def test_what_is_no_single_radiograph_is_refused(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read_radiograph(save(data, tmp_path / "a.dcm"))


@needs_shared
def test_real_files_read_with_the_bone_bright():
    hip, lossy_hip, leg = map(read_radiograph, sorted(SHARED.glob("radiographs/*.dcm")))
    reference = pydicom.pixels.pixel_array(
        SHARED / "radiographs/RG2_JPLL.dcm", decoding_plugin="gdcm"
    )
    np.testing.assert_allclose(hip, (reference - reference.min()) / np.ptp(reference), atol=0.003)
    assert np.corrcoef(hip.ravel(), lossy_hip.ravel())[0, 1] > 0.99
    assert leg[600:900, 800:950].mean() > leg[600:900, 490:540].mean() + 0.4  # tibia, air


WINDOW = {"WindowCenter": "2000.25", "WindowWidth": "2001"}
STORED = levels(4095)
WINDOWED = np.clip((STORED - 1999.75) / 2000 + 0.5, 0, 1)


def raw_lut(descriptor, data):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", descriptor)
    item.add_new("LUTData", "OW", data)
    return [item]


PACKED = (SQUARES * 255).round().astype(np.uint8).tobytes()
ODD_TAGS = {
    "empty rescale": {"RescaleSlope": None, "RescaleIntercept": None},
    "slope of 0": {"RescaleSlope": 0, "RescaleIntercept": 5},
    "empty VOI LUT": {"VOILUTSequence": raw_lut(None, None)},
    "empty modality LUT": {"ModalityLUTSequence": [Dataset()]},
    "LUT without data": {"VOILUTSequence": raw_lut([4096, 0, 12], None)},
    "flat LUT": {"VOILUTSequence": raw_lut([4, 0, 12], bytes(8))},
    "empty function": {"VOILUTFunction": None},
    "unknown function": {"VOILUTFunction": "LOG"},
    "first window of width 0": {"WindowCenter": [9, 2000.25], "WindowWidth": [0, 2001]},
    "first window empty": {"WindowCenter": ["", 2000.25], "WindowWidth": ["", 2001]},
    "empty frames and shape": {"NumberOfFrames": None, "PresentationLUTShape": None},
    "shutter without edges": {"ShutterShape": ["RECTANGULAR", "CIRCULAR", "POLYGONAL"]},
}


@pytest.mark.parametrize("odd", ODD_TAGS)
def test_a_display_tag_that_cannot_be_used_gives_way_to_the_next(tmp_path, odd):
    path = save(dataset(STORED, 12, **WINDOW | ODD_TAGS[odd]), tmp_path / "a.dcm")
    np.testing.assert_allclose(read_radiograph(path), WINDOWED, atol=0.001)


@pytest.mark.parametrize(("written", "expected"), [(b"2000,25", WINDOWED), (b"unknown", IMAGE)])
@pytest.mark.parametrize("syntax", [None, uid.ImplicitVRLittleEndian])
def test_a_window_that_is_no_valid_number(tmp_path, written, expected, syntax):
    path = save(dataset(STORED, 12, **WINDOW), tmp_path / "a.dcm", syntax)
    path.write_bytes(path.read_bytes().replace(b"2000.25", written))
    np.testing.assert_allclose(read_radiograph(path), expected, atol=0.001)


@pytest.mark.parametrize("encoding", ["implicit", "explicit", "with file meta"])
def test_a_file_without_a_preamble_is_read(tmp_path, encoding):
    data, path = dataset(np.tile(STORED, (3, 3)), 12, **WINDOW), tmp_path / "IM1"
    if encoding == "with file meta":
        path.write_bytes(save(data, path, uid.JPEGLSLossless).read_bytes()[132:])
    else:
        del data.file_meta
        data.save_as(path, implicit_vr=encoding == "implicit", little_endian=True)
    np.testing.assert_allclose(read_radiograph(path), np.tile(WINDOWED, (3, 3)), atol=0.001)
    path.write_bytes(b"\x08\x00" + noise(0).tobytes())
    assert dicom_header(path) is None


RECTANGLE = {
    **{"ShutterLeftVerticalEdge": 5, "ShutterRightVerticalEdge": 50},
    **{"ShutterUpperHorizontalEdge": 11, "ShutterLowerHorizontalEdge": 80},
}
CIRCLE = {"CenterOfCircularShutter": [40, 30], "RadiusOfCircularShutter": 28}
SHUTTERS = {
    "rectangle": {"ShutterShape": "RECTANGULAR", **RECTANGLE},
    "white circle": {"ShutterShape": "CIRCULAR", "ShutterPresentationValue": 65535, **CIRCLE},
    "both": {"ShutterShape": ["RECTANGULAR", "CIRCULAR"], **RECTANGLE, **CIRCLE},
    "triangle": {
        "ShutterShape": "POLYGONAL",
        "VerticesOfThePolygonalShutter": [5, 9, 90, 3, 60, 60],
    },
}
RENDERED = {
    **{name: WINDOW | ODD_TAGS[name] for name in ("empty rescale", "slope of 0", "empty function")},
    "sigmoid": {**WINDOW, "VOILUTFunction": "SIGMOID"},
    "inverse shape": {**WINDOW, "PresentationLUTShape": "INVERSE"},
    "MONOCHROME1": {**WINDOW, "PhotometricInterpretation": "MONOCHROME1"},
    "rescale": {**WINDOW, "RescaleSlope": 2, "RescaleIntercept": -900},
    "VOI LUT": {"VOILUTSequence": lut(900, SQUARES[::2] * 4095, 12)},
    "VOI LUT in bytes": {"VOILUTSequence": raw_lut([4096, 0, 8], PACKED)},
    "modality LUT": {**WINDOW, "ModalityLUTSequence": lut(0, SQUARES * 4095, 12)},
}


@pytest.mark.skipif(not shutil.which("dcm2pnm"), reason="no dcmtk")
@pytest.mark.parametrize("case", RENDERED)
def test_the_image_is_what_dcmtk_shows(tmp_path, case):
    path = save(dataset(STORED, 12, **RENDERED[case]), tmp_path / "a.dcm")
    shown = tmp_path / "a.pgm"
    choice = "--use-voi-lut" if "VOI LUT" in case else "--use-window"
    subprocess.run(["dcm2pnm", choice, "1", path, shown], check=True, capture_output=True)
    reference = cv2.imread(str(shown), cv2.IMREAD_UNCHANGED).astype(float)
    reference = (reference - reference.min()) / np.ptp(reference)
    np.testing.assert_allclose(read_radiograph(path), reference, atol=0.01)


_BOX, _DISC = shapely.box(5, 11, 50, 80), shapely.Point(30, 40).buffer(28, quad_segs=64)
OPENINGS = {
    "rectangle": _BOX,
    "white circle": _DISC,
    "both": _BOX & _DISC,
    "triangle": shapely.Polygon([(9, 5), (3, 90), (60, 60)]),
}


@pytest.mark.parametrize("shutter", SHUTTERS)
def test_a_shutter_hides_what_lies_outside_it(tmp_path, shutter):
    """Against Shapely, as dcmtk's renderers leave shutters out."""
    path = save(dataset(STORED, 12, **WINDOW, **SHUTTERS[shutter]), tmp_path / "a.dcm")
    rows, columns = np.indices(STORED.shape) + 1
    outside = shapely.distance(OPENINGS[shutter], shapely.points(columns, rows))
    expected = np.where(outside > 0, float("white" in shutter), WINDOWED)
    clear = (outside == 0) | (outside > 0.9)
    np.testing.assert_allclose(read_radiograph(path)[clear], expected[clear], atol=0.001)


def test_a_preview_has_the_shutter_in_its_place(tmp_path):
    path = save(dataset(np.tile(STORED, (9, 1)), 12, **SHUTTERS["both"]), tmp_path / "a.dcm")
    preview = preview_radiograph(path, dicom_header(path)).pixels
    np.testing.assert_array_equal(preview > 0, read_radiograph(path)[::3, ::3] > 0)
