"""The trained texture method, as a stage 2."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from datamodules.cohort.studies import Sighting
from datamodules.geometry.crops import BoneRegion
from datamodules.images.image import View
from lightning_modules.evaluation.rules import combine, rule_names
from lightning_modules.inference.answers import Finding, Marks
from lightning_modules.inference.protocols import Stored, Tensors, Turn
from lightning_modules.texture.drawing import draw_marks
from lightning_modules.texture.maps import MAPS
from lightning_modules.texture.members import Member
from lightning_modules.texture.patches import Patch, Preset
from lightning_modules.texture.spec import ORIGINAL_PIXELS, MemberSpec, TextureSpec


class Sample(NamedTuple):
    side: str  # whose classifiers judge it
    patch: Patch
    maps: dict[str, np.ndarray]


Samples = dict[View, list[Sample]]  # of one study
Votes = dict[str, dict[str, float]]  # probabilities by classifier, and by view and map


def sample(preset: Preset, region: BoneRegion, side: str) -> list[Sample]:
    def maps(patch: Patch) -> dict[str, np.ndarray]:
        return {name: kind.compute(patch.pixels, preset.grid) for name, kind in MAPS.items()}

    return [Sample(judge, patch, maps(patch)) for judge, patch in preset.patches(region, side)]


def region_of(sighting: Sighting, degrees: float = 0) -> BoneRegion:
    return BoneRegion.cut(sighting.excerpt.pixels, sighting.bone, ORIGINAL_PIXELS, degrees)


def by_view(sightings: Sequence[Sighting], samples: Sequence[list[Sample]]) -> Samples:
    grouped: Samples = {}
    for sighting, of_sighting in zip(sightings, samples, strict=True):
        grouped.setdefault(sighting.view, []).extend(of_sighting)
    return grouped


def voter(member: MemberSpec) -> str:
    """The two sides' members of a map cast one vote."""
    return f"{member.view} {member.kind}"


class TextureMethod:
    def __init__(
        self, spec: TextureSpec, arrays: Tensors, turn: Turn = attrgetter("degrees_to_upright")
    ) -> None:
        self.spec, self.arrays, self.turn = spec, arrays, turn
        self.members = [Member(member, spec.signed, arrays) for member in spec.members]
        self.views = sorted({member.view for member in spec.members})

    def stored(self) -> Stored:
        return Stored(self.spec, {"stage2": self.arrays})

    def objection(self, sighting: Sighting) -> str:
        return self.spec.preset.objection(region_of(sighting))

    def assess(self, sightings: Sequence[Sighting], side: str) -> Finding:
        each = [sample(self.spec.preset, region_of(s, self.turn(s)), side) for s in sightings]
        samples = by_view(sightings, each)
        cast: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for member, spec in ((member, member.spec) for member in self.members):
            if maps := [
                s.maps[spec.kind] for s in samples.get(spec.view, []) if s.side == spec.side
            ]:
                for name, probability in member.probabilities(np.array(maps)).items():
                    cast[name][voter(spec)].append(probability)
        votes = {
            name: {key: float(np.mean(sides)) for key, sides in by_voter.items()}
            for name, by_voter in cast.items()
        }
        marks = [self._marks(s.view, own) for s, own in zip(sightings, each, strict=True)]
        return self._finding(marks, votes)

    def _finding(self, marks: list[Marks], votes: Votes) -> Finding:
        spec, members = self.spec, dict[str, float]()
        voters = list(dict.fromkeys(map(voter, spec.members)))
        for name, by_voter in votes.items():
            row = np.array([[by_voter.get(key, np.nan) for key in voters]])
            members |= {f"map/{key}/{name}": value for key, value in by_voter.items()}
            members |= {
                f"rule/{rule}/{name}": combine(rule, row, spec.prior).item()
                for rule in rule_names(len(voters))
            }
        probability = members[f"rule/{spec.rule}/{spec.classifier}"]
        return Finding(probability, marks, members)

    def _marks(self, view: View, samples: list[Sample]) -> Marks:
        """Of mirror images, the one that is nearer to the healthy mean is drawn."""

        def disturbance(one: Sample) -> np.ndarray:
            judges = [m for m in self.members if (m.spec.view, m.spec.side) == (view, one.side)]
            return np.mean([m.norm.disturbance(one.maps[m.spec.kind]) for m in judges], axis=0)

        shown = min(samples, key=lambda one: disturbance(one).mean())
        grid = self.spec.preset.grid
        return draw_marks(shown.patch, grid, shown.maps["gabor"], disturbance(shown))
