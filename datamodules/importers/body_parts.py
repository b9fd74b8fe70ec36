"""Images of another body part, and unprocessed twins, which exports hold beside the wrist's."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from datamodules.cohort.spellings import text_key
from datamodules.images.views import LETTER
from datamodules.importers.draft import OTHER_PART, ImageFile, grouped_by

WRIST, HIP = "wrist", "hip"
# Hand and forearm images show the wrist.
_PARTS = {
    WRIST: "wrists?|scaphoid|navicular|carp(?:al|us)|hands?|forearm|radius|handgelenk|unterarm"
    "|poignet|main|muñeca|muneca|mano|polso|pols|punho|handled",
    "elbow": "elbow|ell(?:en)?bogen(?:gelenk)?|coude|codo|gomito|elleboog|cotovelo",
    "shoulder": "shoulder|clavicle|scapula|humerus|schulter|oberarm|[eé]paule|hombro|spalla",
    "finger": "fingers?|thumb|daumen|doigt|pouce|dedo",
    "chest": "chest|thorax|ribs?|abdomen",
    "spine": "[ctl]?spine|skull|neck",
    HIP: "hips?|pelvis|femur|thigh|hüfte|becken|hanche|bassin|cadera",
    "leg": "knee|patella|leg|tibia|fibula|knie|genou|rodilla|ginocchio",
    "foot": "ankle|foot|feet|toes?|calcaneus|heel|sprunggelenk|fuss|cheville|pied|tobillo",
}


def body_part(texts: Iterable[str]) -> str:
    """The part that the first of the texts names; empty if none does."""
    return next(filter(None, map(_part_in, texts)), "")


@lru_cache(1024)
def _part_in(text: str) -> str:
    for part, words in _PARTS.items():
        if re.search(rf"(?<!{LETTER})(?:{words})(?!{LETTER})", text_key(text)):
            return part
    return ""


def set_aside_other_parts(images: list[ImageFile]) -> None:
    """A part that fills the export is its subject, or a device's default tag, and stays."""
    counts = Counter(image.body_part for image in images)
    of_wrists = {image.visit for image in images if image.body_part == WRIST}
    for image in images:
        if image.body_part in ("", WRIST):
            continue
        # Untagged images are taken for wrists, but not beside hips, for which there is a preset.
        wrists = counts[WRIST] + (0 if image.body_part == HIP else counts[""])
        if image.visit in of_wrists or counts[image.body_part] <= wrists:
            image.leave_undecided(f"{OTHER_PART}: its tags or its name say {image.body_part}")


def set_aside_raw_twins(images: list[ImageFile]) -> None:
    for _, visit in grouped_by("visit", images):
        shown = [image for image in visit if not image.tags.raw and not image.left_out]
        for raw in (image for image in visit if image.tags.raw):
            if any(raw.view in ("", twin.view) and raw.side in ("", twin.side) for twin in shown):
                raw.left_out = "an unprocessed twin: it is tagged FOR PROCESSING"
