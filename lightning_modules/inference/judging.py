"""One finding for a study whose images may each show several wrists."""

from collections import defaultdict
from functools import cache

import numpy as np

from datamodules.cohort.studies import Sighting
from lightning_modules.finder.search import THRESHOLD
from lightning_modules.inference.answers import Finding, Marks
from lightning_modules.inference.protocols import Method

_CERTAIN = 0.75  # the finder's score from which a further wrist counts in full


def judge(
    method: Method, images: list[list[Sighting]], side: str
) -> tuple[Finding, dict[Sighting, Marks]]:
    """Each image's sightings come best first. A further one counts as far as it is certain.

    So the probability does not jump when a doubtful wrist passes the finder's threshold.
    """

    assess = cache(method.assess)  # the levels of certainty mostly choose the same sightings

    def alone(sighting: Sighting) -> Finding:
        return assess((sighting,), "")

    def most_suspicious(least_certainty: float) -> tuple[Finding, dict[Sighting, Marks]]:
        """Of rival wrists, each is assessed alone, and the most suspicious joins the study."""
        rivals = defaultdict(list)
        for number, sightings in enumerate(images):
            for sighting in sightings:
                if certainty.get(sighting, 1) >= least_certainty:
                    rivals[number, sighting.view].append(sighting)
        contested = [sighting for group in rivals.values() if len(group) > 1 for sighting in group]
        chosen = [
            max(group, key=lambda s: alone(s).probability) if len(group) > 1 else group[0]
            for group in rivals.values()
        ]
        together = assess(tuple(chosen), "" if contested else side)
        marks = {sighting: alone(sighting).marks[0] for sighting in contested}
        marks |= dict(zip(chosen, together.marks, strict=True))
        return max([together, *map(alone, contested)], key=lambda f: f.probability), marks

    certainty = {further: _certainty(further) for sightings in images for further in sightings[1:]}
    levels = sorted({*certainty.values(), 1})
    outcomes = list(map(most_suspicious, levels))
    probability = np.diff(levels, prepend=0) @ [finding.probability for finding, _ in outcomes]
    of_all, marks = outcomes[0]
    return of_all._replace(probability=float(probability)), marks


def _certainty(sighting: Sighting) -> float:
    wrist = sighting.excerpt.wrist
    return 1 if wrist is None else float(np.interp(wrist.score, (THRESHOLD, _CERTAIN), (0, 1)))
