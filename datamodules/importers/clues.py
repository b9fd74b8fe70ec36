"""An image's clues, put into the draft."""

from pydicom import Dataset

from datamodules.images import clues
from datamodules.images.image import View
from datamodules.importers.draft import OBLIQUE, Picture

VIEW_WORDS = {w: OBLIQUE if view == View.OBL else str(view) for w, view in clues.VIEW_WORDS.items()}


def read_clues(picture: Picture, header: Dataset | None) -> None:
    found = clues.read_clues(picture.name, header, picture.file.parent.name)
    picture.view = OBLIQUE if found.view == View.OBL else str(found.view or "")
    picture.side, picture.visit, picture.patient = found.side, found.visit, found.patient
    picture.accession, picture.study_uid = found.accession, found.study_uid
    picture.taken = found.taken
