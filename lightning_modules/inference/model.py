"""A trained model as users apply it: one pipeline or an ensemble, with its thresholds and card."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from tqdm import tqdm

from datamodules.cohort.listing import list_studies
from datamodules.cohort.studies import SearchedImage, Status
from datamodules.errors import InputError
from datamodules.geometry.excerpts import WristFinder, cut_excerpts
from datamodules.images.image import Image, View
from datamodules.images.radiograph import Source
from datamodules.images.store import ImageStore
from datamodules.images.study_checks import read_study
from datamodules.images.views import SIDES
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.answers import Answer, NamedAnswer
from lightning_modules.inference.card import Card, card_text
from lightning_modules.inference.ensemble import average
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage1.localizers import AnnotatedLocalizer
from lightning_modules.stage1.spec import LocalizerKind


def image_digest(fingerprint: str) -> int:
    """40 bits: enough to know an image again, and of no use to anyone who lacks it."""
    return int(fingerprint[:10], 16)


@dataclass(frozen=True)
class Model:
    finder: WristFinder | None
    members: list[Pipeline]
    thresholds: Thresholds
    card: Card
    seen: frozenset[int] = frozenset()  # the digests of the images that it learnt from

    def predict(
        self,
        ap: Source | None = None,
        la: Source | None = None,
        side: str = "",
        images: Iterable[Source] = (),
    ) -> Answer:
        """Answer for one study, given as paths, H×W arrays or pydicom datasets.

        The views of `images` come from their tags or names, or else from the finder.
        """
        self.require_localizer()
        if side.lower() not in ("", *SIDES):
            raise InputError(f"side={side} is neither L nor R.")
        if isinstance(images, Source) and not (isinstance(images, np.ndarray) and images.ndim > 2):
            raise InputError("images= takes a list. For one image, pass images=[image].")
        sources: list[tuple[Source, View | None]] = [
            (source, view) for source, view in ((ap, View.AP), (la, View.LA)) if source is not None
        ]
        try:
            study = read_study([*sources, *((source, None) for source in images)], side)
        except InputError as error:
            return Answer(Status.NOT_ASSESSED, str(error))
        return self.assess(study).decided(self.thresholds)

    def assess(self, images: Sequence[Image]) -> Answer:
        """Before any threshold. All members share one pass of the finder."""
        searched = [SearchedImage(image.view, cut_excerpts(image, self.finder)) for image in images]
        return self._assess(searched, max((image.side for image in images), default=""))

    def assess_cohort(
        self, images: pd.DataFrame, store: ImageStore, ground_truth: bool = False
    ) -> Iterator[NamedAnswer]:
        """With `ground_truth`, the labelled bones take stage 1's place."""
        model = self._on_labelled_bones() if ground_truth else self
        labelled = ground_truth or self.localizer_kind == LocalizerKind.ANNOTATED
        studies = list_studies(images, store.searched_by(self.finder), labelled)
        for study in tqdm(studies, "Predicting", images.study.nunique(), delay=2, mininterval=2):
            yield NamedAnswer(study.name, study.paths, model._assess(study.images, study.side))

    @property
    def localizer_kind(self) -> LocalizerKind:
        return self.members[0].localizer.kind

    def with_sensitivity(self, target: float) -> "Model":
        if isinstance(target, bool) or not isinstance(target, int | float) or not 0 < target <= 1:
            raise InputError(f"sensitivity={target} must be above 0 and at most 1, as in 0.95.")
        if self.card.held_out is None:
            raise InputError("This model stores no validation answers. Train it again.")
        thresholds = replace(self.thresholds, study=self.card.held_out.threshold(target))
        card = replace(self.card, target_sensitivity=target)
        return replace(self, thresholds=thresholds, card=card)

    def has_seen(self, fingerprint: str) -> bool:
        return image_digest(fingerprint) in self.seen

    def require_localizer(self) -> None:
        if self.localizer_kind == LocalizerKind.ANNOTATED:
            raise InputError(
                "This model was trained with localizer=annotated, so it cannot find the bone in "
                "new images. Train with localizer=faster_rcnn, one_stage or wrist."
            )

    def describe(self) -> list[str]:
        calibrated = all(member.calibration is not None for member in self.members)
        return card_text(self.card, self.thresholds.study, calibrated, self.finder is not None)

    def _assess(self, images: Sequence[SearchedImage], side: str) -> Answer:
        return average([member.assess(images, side) for member in self.members])

    def _on_labelled_bones(self) -> "Model":
        if self.localizer_kind == LocalizerKind.WRIST:  # the label then only says which wrist
            return self
        members = [replace(member, localizer=AnnotatedLocalizer()) for member in self.members]
        return replace(self, members=members)
