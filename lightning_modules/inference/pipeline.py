"""The one path of a study, from its wrists to a calibrated probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from datamodules.cohort.studies import SearchedImage, Sighting, Status
from datamodules.geometry.boxes import upright_to_rotated
from datamodules.geometry.crops import lack_of_structure
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.mapping import cut_out
from datamodules.images.image import View
from lightning_modules.evaluation.calibration import Calibration
from lightning_modules.inference.answers import Answer, Marks
from lightning_modules.inference.judging import judge
from lightning_modules.inference.protocols import Localizer, Method
from lightning_modules.inference.views import settle_view


@dataclass
class _Examined:
    """One image, after stage 1."""

    view: View | None
    sightings: list[Sighting] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # one for each wrist that is unexamined
    notes: list[str] = field(default_factory=list)
    contradicted: bool = False

    @property
    def wrists(self) -> int:
        return len(self.sightings) + len(self.failures)

    @property
    def note(self) -> str:
        several = [f"{self.wrists} wrists"] if self.wrists > 1 else []
        return ", ".join(dict.fromkeys([*several, *self.notes, *self.failures]))


@dataclass(frozen=True)
class Pipeline:
    """A study is answered on its own, so no answer depends on the studies beside it."""

    localizer: Localizer
    method: Method
    calibration: Calibration | None = None

    def assess(self, images: Sequence[SearchedImage], side: str = "") -> Answer:
        """Before any threshold."""
        examined = [self._examine(image) for image in images]
        status, reason = self._status(examined), self._reason(examined)
        unused = [Marks(image.view, note=image.note) for image in examined]
        if status == Status.NOT_ASSESSED:
            return Answer(status, reason, images=unused)
        finding, found = judge(self.method, [image.sightings for image in examined], side)
        if not math.isfinite(finding.probability):
            return Answer(Status.NOT_ASSESSED, "the model gave no finite answer", images=unused)
        marks = []
        for image, of_image in zip(examined, unused, strict=True):
            for sighting in image.sightings:
                of_image = of_image.joined(_in_image(found[sighting], sighting))
            marks.append(replace(of_image, used=bool(image.sightings)))
        probability = finding.probability
        if self.calibration is not None:
            probability = float(self.calibration(probability))
        return Answer(status, reason, probability, None, marks, finding.members)

    def _examine(self, image: SearchedImage) -> _Examined:
        examined, views = _Examined(image.view), []
        if not image.excerpts:
            examined.failures.append("no wrist found")
        for excerpt in image.excerpts:
            view, note, contradicted = settle_view(image.view, excerpt.wrist, self.method.views)
            views.append(view)
            # Two views on one plate contradict nothing.
            if note and (len(image.excerpts) == 1 or not contradicted):
                examined.notes.append(note)
                examined.contradicted |= contradicted
            if view is None:
                examined.failures.append("its view is not known")
            elif view in self.method.views:
                self._sight(excerpt, view, examined)
            elif len(image.excerpts) > 1 and image.view in (None, *self.method.views):
                examined.failures.append(f"the model was not trained on {view}")
            else:
                examined.notes.append(f"left out, as the model was not trained on {view}")
        if views and image.view not in views:
            examined.view = next(filter(None, views), None)
        return examined

    def _sight(self, excerpt: Excerpt, view: View, examined: _Examined) -> None:
        bones = self.localizer.locate(excerpt)
        if not len(bones):
            examined.failures.append("no bone found")
        for bone in bones:
            sighting = Sighting(view, excerpt, bone[:4], float(bone[4]))
            objection = (
                lack_of_structure(cut_out(excerpt.pixels, sighting.bone)[0])
                or self.localizer.objection(sighting)
                or self.method.objection(sighting)
            )
            if objection:
                examined.failures.append(objection)
            else:
                examined.sightings.append(sighting)

    def _status(self, examined: list[_Examined]) -> Status:
        used = {sighting.view for image in examined for sighting in image.sightings}
        crowded = [image for image in examined if image.wrists > 1]
        # The wrist that is unexamined may be the patient's.
        if not used or any(image.failures and image.sightings for image in crowded):
            return Status.NOT_ASSESSED
        if any(image.sightings for image in crowded):
            return Status.SEVERAL_WRISTS
        if any(image.contradicted for image in examined):
            return Status.VIEW_IN_DOUBT
        if len(used) == 1 and len(self.method.views) > 1:
            return Status.SINGLE_VIEW
        return Status.PARTIAL if any(image.failures for image in examined) else Status.OK

    def _reason(self, examined: list[_Examined]) -> str:
        notes = sorted(
            f"{image.view or 'an image'}: {image.note}" for image in examined if image.note
        )
        given = {image.view for image in examined} | {s.view for i in examined for s in i.sightings}
        if None not in given and (missing := [v for v in self.method.views if v not in given]):
            notes.append(f"no {' or '.join(missing)} image")
        return "; ".join(notes)


def _in_image(marks: Marks, sighting: Sighting) -> Marks:
    """With its bone, and without the boxes that lie beside it."""
    bone = np.append(upright_to_rotated(sighting.bone[None]), sighting.score)[None]
    fractures = marks.fractures[sighting.holds(marks.fractures)]
    return replace(marks, bones=bone, fractures=fractures).moved(sighting.excerpt.to_image)
