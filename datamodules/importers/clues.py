"""An image's clues, put into the draft."""

from pydicom import Dataset

from datamodules.images.clues import Tagged, read_tagged, weigh_clues
from datamodules.images.file_names import NameClues, read_name
from datamodules.images.renaming import without_added_ending
from datamodules.importers.body_parts import body_part
from datamodules.importers.draft import ImageFile


def read_clues(image: ImageFile, header: Dataset | None) -> None:
    tags = image.tags = read_tagged(header)
    image.patient = image.tagged_patient = tags.patient
    image.accession, image.study_uid, image.date = tags.accession, tags.study_uid, tags.date
    image.tagged_side, image.body_part = tags.side, body_part([*tags.anatomy, image.file.name])
    image.original_name = without_added_ending(image.name)
    set_view_and_side(image, tags, read_name(image.original_name))


def set_view_and_side(image: ImageFile, tags: Tagged, name: NameClues) -> None:
    clues = weigh_clues(tags, name)
    image.view, image.tagged_view = str(clues.view or ""), str(clues.tagged_view or "")
    image.side, image.views_disagree = clues.side, clues.views_disagree
