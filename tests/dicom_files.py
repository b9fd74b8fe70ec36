"""DICOM files, compressed by other libraries than the one that decodes them."""

import io

import gdcm
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

GDCM_SYNTAXES = [uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]


def dataset(pixels, bits=None, photometric="MONOCHROME2", **tags):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID, data.SOPInstanceUID = uid.ComputedRadiographyImageStorage, uid.generate_uid()
    data.Modality = "CR"
    if pixels is not None:
        data.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    data.update(tags)
    return data


def save(data, path, syntax=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if syntax == uid.RLELossless:
        data.compress(syntax, encoding_plugin="pydicom")
    elif syntax == uid.JPEGBaseline8Bit:
        stream = io.BytesIO()
        Image.fromarray(data.pixel_array).save(stream, "JPEG", quality=98)
        data.PixelData = encapsulate([stream.getvalue()])
        data["PixelData"].is_undefined_length = True
        if data.SamplesPerPixel == 3:
            data.PhotometricInterpretation = "YBR_FULL_422"
    if syntax and syntax not in GDCM_SYNTAXES:
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path, enforce_file_format=True)
    if syntax in GDCM_SYNTAXES:
        _compress_with_gdcm(path, syntax)
    return path


def noise(seed, shape=(40, 32)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def _compress_with_gdcm(path, syntax):
    reader, change = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer = gdcm.ImageWriter()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
