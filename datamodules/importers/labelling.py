"""Images for a labelling tool: PNGs with no tags, named so that their labels find the way back."""

from pathlib import Path

import cv2

from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import WHITE, decode_radiograph
from datamodules.images.renaming import labelling_mark
from datamodules.importers.draft import ImageFile, grouped_by


def write_for_labelling(images: list[ImageFile], folder: Path) -> int:
    """At full size, and in 8 bits, which every tool shows. Copies are written once."""
    # By their pixels: an order by name would tell of the patients' numbers.
    studies = [group for _, group in grouped_by("study", images)]
    studies.sort(key=lambda study: min(image.fingerprint for image in study))
    named: dict[str, tuple[ImageFile, str]] = {}
    for number, study in enumerate(studies, start=1):
        for image in study:
            parts = [f"study{number:04}", image.side, image.view, labelling_mark(image.fingerprint)]
            name = "_".join(filter(None, parts)).replace("SCAPHOID", "SCAPHOID-VIEW")
            named.setdefault(image.fingerprint, (image, f"{name}.png"))

    def write(item: tuple[ImageFile, str]) -> None:
        pixels = cv2.convertScaleAbs(decode_radiograph(item[0].file), alpha=255 / WHITE)
        (folder / item[1]).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())

    return len(map_in_threads(write, list(named.values()), "Writing images for labelling"))
