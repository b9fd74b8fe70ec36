"""A trained model as users apply it: one pipeline or an ensemble, with its thresholds and card."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from datamodules.cohort.bones import labelled_bones
from datamodules.cohort.studies import Status, list_studies
from datamodules.cohort.tables import parse_side
from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.images.radiograph import decode_radiograph, from_array
from datamodules.images.store import PictureStore
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.answers import Answer, NamedAnswer
from lightning_modules.inference.card import Card, card_text
from lightning_modules.inference.ensemble import average
from lightning_modules.inference.pipeline import Bones, Pictures, Pipeline

Radiograph = str | Path | np.ndarray


def picture_digest(fingerprint: str) -> int:
    """40 bits: enough to know a picture again, and of no use to anyone who lacks it."""
    return int(fingerprint[:10], 16)


@dataclass(frozen=True)
class Model:
    members: list[Pipeline]
    thresholds: Thresholds
    card: Card
    seen: frozenset[int] = frozenset()  # the digests of the pictures that it learnt from

    def predict(
        self, ap: Radiograph | None = None, la: Radiograph | None = None, side: str = ""
    ) -> Answer:
        """Answer for one study, given as files or as H×W arrays with the bone bright."""
        self.require_localizer()
        side = side and parse_side(side)
        try:
            pictures = {
                view: decode_radiograph(Path(given))
                if isinstance(given, str | Path)
                else from_array(np.asarray(given))
                for view, given in ((View.AP, ap), (View.LA, la))
                if given is not None
            }
        except InputError as error:
            return Answer(Status.NOT_ASSESSED, str(error))
        return self.assess(pictures, side).decided(self.thresholds)

    def assess(self, pictures: Pictures, side: str = "", labelled: Bones | None = None) -> Answer:
        """Before any threshold."""
        return average([member.assess(pictures, side, labelled) for member in self.members])

    def assess_cohort(self, images: pd.DataFrame, store: PictureStore) -> Iterator[NamedAnswer]:
        studies = list(list_studies(images, labelled_bones(images)))
        for study in tqdm(studies, "Predicting", delay=2, mininterval=2):
            pictures = {view: store[path] for view, path in study.paths.items()}
            answer = self.assess(pictures, study.side, study.bones)
            yield NamedAnswer(study.name, study.paths, answer)

    def on_true_crops(self) -> "Model":
        """The same, but taking the labelled bones in place of stage 1."""
        return replace(self, members=[replace(member, localizer=None) for member in self.members])

    def with_sensitivity(self, target: float) -> "Model":
        if isinstance(target, bool) or not isinstance(target, int | float) or not 0 < target <= 1:
            raise InputError(f"sensitivity={target} must be above 0 and at most 1, as in 0.95.")
        if self.card.held_out is None:
            raise InputError("A model in format 1 cannot change its threshold. Train it again.")
        thresholds = replace(self.thresholds, study=self.card.held_out.threshold(target))
        card = replace(self.card, target_sensitivity=target)
        return replace(self, thresholds=thresholds, card=card)

    def has_seen(self, fingerprint: str) -> bool:
        return picture_digest(fingerprint) in self.seen

    def require_localizer(self) -> None:
        if any(member.localizer is None for member in self.members):
            raise InputError(
                "This model was trained with localizer=annotated, so it cannot find the bone in "
                "new pictures. Train with localizer=faster_rcnn or localizer=one_stage."
            )

    def describe(self) -> list[str]:
        calibrated = all(member.calibration is not None for member in self.members)
        return card_text(self.card, self.thresholds.study, calibrated)
