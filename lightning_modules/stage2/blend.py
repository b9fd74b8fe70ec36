"""A cohort's own networks, in a committee with the built-in wrist model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from scipy.special import expit

from datamodules.cohort.studies import Sighting
from datamodules.geometry.excerpts import Excerpt
from lightning_modules.evaluation.calibration import safe_logit
from lightning_modules.inference.answers import Finding
from lightning_modules.inference.merging import merge_boxes
from lightning_modules.inference.protocols import Stored
from lightning_modules.stage2.method import NetworkMethod
from lightning_modules.stage2.spec import NetworkSpec

OWN, PARTNER = "own", "partner"


@dataclass(frozen=True)
class BlendSpec:
    own: NetworkSpec
    partner: NetworkSpec


class Partner:
    """It reads whole wrists, so all folds of an ensemble can share one answer."""

    def __init__(self, method: NetworkMethod) -> None:
        self.method = method
        self._answers = WeakKeyDictionary[Excerpt, dict[tuple, Finding]]()

    def assess(self, sightings: Sequence[Sighting], side: str) -> Finding:
        known = self._answers.setdefault(sightings[0].excerpt, {})
        asked = tuple((sighting.view, sighting.excerpt.wrist) for sighting in sightings)
        if asked not in known:
            known[asked] = self.method.assess([s.of_whole_wrist() for s in sightings], side)
        return known[asked]


class Blend:
    """The mean of both logits, and of both scores for each box."""

    def __init__(self, own: NetworkMethod, partner: Partner) -> None:
        self.own, self.partner, self.views = own, partner, own.views

    def stored(self) -> Stored:
        partner = self.partner.method
        tensors = self.own.stored().tensors | {PARTNER: partner.reader.tensors()}
        return Stored(BlendSpec(self.own.spec, partner.spec), tensors)

    def objection(self, sighting: Sighting) -> str:
        return ""

    def assess(self, sightings: Sequence[Sighting], side: str) -> Finding:
        own, other = self.own.assess(sightings, side), self.partner.assess(sightings, side)
        marks = own.marks
        if self.own.spec.plan.boxes:
            marks = [
                replace(ours, fractures=merge_boxes([ours.fractures, theirs.fractures]))
                for ours, theirs in zip(own.marks, other.marks, strict=True)
            ]
        logit = (safe_logit(own.probability) + safe_logit(other.probability)) / 2
        members = {OWN: own.probability, PARTNER: other.probability}
        return Finding(float(expit(logit)), marks, members)
