"""One answer from those of several pipelines."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from datamodules.cohort.studies import Status
from lightning_modules.inference.answers import Answer
from lightning_modules.inference.merging import merge_boxes


def average(answers: Sequence[Answer]) -> Answer:
    """The mean probability of those that assess the study, if more than half do."""
    assessed = [answer for answer in answers if answer.p_fracture is not None]
    if len(answers) == 1:
        return answers[0]
    if 2 * len(assessed) <= len(answers):
        return next(answer for answer in answers if answer.p_fracture is None)
    # One with the middle status gives the bones and the heat maps.
    leader = sorted(assessed, key=lambda a: list(Status).index(a.status))[len(assessed) // 2]
    images = list(leader.images)
    for at, marks in enumerate(images):
        if marks.used:
            judges = [answer.images[at].fractures for answer in assessed if answer.images[at].used]
            images[at] = replace(marks, fractures=merge_boxes(judges))
    probability = fmean(answer.p_fracture for answer in answers if answer.p_fracture is not None)
    return Answer(leader.status, leader.reason, probability, None, images)
