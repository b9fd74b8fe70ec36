"""The trained texture method, as a stage 2."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save

from datamodules.geometry.crops import BoneRegion
from datamodules.images.image import View
from lightning_modules.evaluation.rules import combine, rule_names
from lightning_modules.inference.answers import Finding, Marks
from lightning_modules.inference.protocols import Classifier
from lightning_modules.texture.drawing import draw_marks
from lightning_modules.texture.maps import MAPS
from lightning_modules.texture.members import Member, MemberSpec
from lightning_modules.texture.patches import Patch, Preset


class Sample(NamedTuple):
    side: str  # whose classifiers judge it
    patch: Patch
    maps: dict[str, np.ndarray]


Samples = dict[View, list[Sample]]  # of one study
Votes = dict[str, dict[str, float]]  # probabilities by classifier, and by view and map


def sample(preset: Preset, regions: Mapping[View, BoneRegion], side: str) -> Samples:
    def maps(patch: Patch) -> dict[str, np.ndarray]:
        return {name: kind.compute(patch.pixels, preset.grid) for name, kind in MAPS.items()}

    return {
        view: [Sample(judge, patch, maps(patch)) for judge, patch in preset.patches(region, side)]
        for view, region in regions.items()
    }


def voter(member: MemberSpec) -> str:
    """The two sides' members of a map cast one vote."""
    return f"{member.view} {member.kind}"


@dataclass(frozen=True)
class TextureSpec:
    preset: Preset
    signed: bool
    members: list[MemberSpec]
    prior: float  # the share of fractures in training
    classifier: str  # with the rule, it gives the study's probability
    rule: str


class TextureClassifier(Classifier):
    spec: TextureSpec

    def __init__(self, spec: TextureSpec, arrays: dict[str, np.ndarray]) -> None:
        self.spec, self._arrays = spec, arrays
        self.members = [Member(member, spec.signed, arrays) for member in spec.members]

    def weights(self) -> bytes:
        return save(self._arrays)

    def objection(self, region: BoneRegion) -> str:
        return self.spec.preset.objection(region)

    def assess(self, regions: Mapping[View, BoneRegion], side: str) -> Finding:
        samples = sample(self.spec.preset, regions, side)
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
        return self._finding(samples, votes)

    def _finding(self, samples: Samples, votes: Votes) -> Finding:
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
        marks = {view: self._marks(view, of_view) for view, of_view in samples.items()}
        return Finding(probability, marks, members)

    def _marks(self, view: View, samples: list[Sample]) -> Marks:
        """Of mirror images, the one that is nearer to the healthy mean is drawn."""

        def disturbance(one: Sample) -> np.ndarray:
            judges = [m for m in self.members if (m.spec.view, m.spec.side) == (view, one.side)]
            return np.mean([m.norm.disturbance(one.maps[m.spec.kind]) for m in judges], axis=0)

        shown = min(samples, key=lambda one: disturbance(one).mean())
        grid = self.spec.preset.grid
        return draw_marks(shown.patch, grid, shown.maps["gabor"], disturbance(shown))
