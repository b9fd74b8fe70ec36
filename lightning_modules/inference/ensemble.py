"""One answer from those of several pipelines."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from datamodules.cohort.studies import Status
from lightning_modules.inference.answers import Answer, Marks
from lightning_modules.rotated import box_iou_rotated, nms_rotated

_SAME_FRACTURE_IOU = 0.1


def average(answers: Sequence[Answer]) -> Answer:
    """The mean probability of those that assess the study, if more than half do."""
    assessed = [answer for answer in answers if answer.p_fracture is not None]
    if len(answers) == 1:
        return answers[0]
    if 2 * len(assessed) <= len(answers):
        return next(answer for answer in answers if answer.p_fracture is None)
    # One with the status that most have gives the bones and the heat maps.
    leader = sorted(assessed, key=lambda answer: answer.status != Status.OK)[len(assessed) // 2]
    marks = {
        view: _merge(own, [a.marks[view] for a in assessed if a.marks[view].heat_map is not None])
        for view, own in leader.marks.items()
    }
    probability = fmean(answer.p_fracture for answer in answers if answer.p_fracture is not None)
    return Answer(leader.status, leader.reason, probability, None, marks)


def _merge(leader: Marks, judges: list[Marks]) -> Marks:
    """A box scores the mean over the judges of their best box there, or of 0 where one has none."""
    if not judges:
        return leader
    boxes = torch.from_numpy(np.vstack([marks.fractures for marks in judges]))
    kept = boxes[nms_rotated(boxes[:, :5], boxes[:, 5], _SAME_FRACTURE_IOU)]
    support = (box_iou_rotated(kept[:, :5], boxes[:, :5]) > _SAME_FRACTURE_IOU) * boxes[:, 5]
    parts = support.split([len(marks.fractures) for marks in judges], dim=1)
    kept[:, 5] = sum(part.amax(dim=1) for part in parts if part.numel()) / len(judges)
    return replace(leader, fractures=kept[kept[:, 5].argsort(descending=True)].numpy())
