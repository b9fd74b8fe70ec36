"""Small exports for `prepare`, and ways to read what it made of them."""

import cv2

from tests import helpers
from tests.dicom_files import dataset, noise, save
from tests.helpers import read_text_table


def prepared(images, out, *overrides):
    """Noise shows no wrist, so the finder is spared."""
    return helpers.prepared(images, out, "finder=none", *overrides)


def write_images(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imencode(".png", noise(number))[1].tofile(folder / name)
    return folder


def write_export(folder, *images):
    """Each is a visit's number and tags. Patient 00<n> has accession number A<n>."""
    for number, (visit, tags) in enumerate(images):
        known = {"PatientID": f"00{visit}", "AccessionNumber": f"A{visit}"}
        data = dataset(noise(number), StudyInstanceUID=f"1.2.{visit}", **known | tags)
        save(data, folder / f"PA0/ST0/IM{number}")
    return folder


def view(position, side="", **tags):
    return {"ViewPosition": position, "ImageLaterality": side, **tags}


def rows(images, *columns):
    images = images.assign(file=images.path.str.rpartition("/")[2])
    return [" ".join(row) for row in images[list(columns)].to_numpy()]


def reasons(out):
    table = read_text_table(out / "left_out.csv")
    return dict(zip(table["item"].str.rpartition("/")[2], table.reason, strict=True))


def with_sheet(images, text, *overrides):
    """Prepare `images` with this sheet, into `out` beside it."""
    sheet = images.with_name("sheet.csv")
    sheet.write_text(text, encoding="utf-8")
    return prepared(images, images.with_name("out"), f"sheet={sheet}", *overrides)
