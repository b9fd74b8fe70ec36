"""A study's crops, and the batches that `lightning_modules.stage2.module` describes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from datamodules.images.image import View

_PAIR = [View.AP, View.LA]


class LabelledPair(NamedTuple):
    crops: dict[View, np.ndarray]
    boxes: dict[View, np.ndarray]  # in crop pixels, for the views whose boxes are known
    fractured: int


def stack_crops(studies: Sequence[Mapping[View, np.ndarray]]) -> dict[str, torch.Tensor]:
    blank = np.zeros_like(next(iter(studies[0].values())))
    crops = np.array([[study.get(view, blank) for view in _PAIR] for study in studies])
    present = [[view in study for view in _PAIR] for study in studies]
    return {"crops": torch.from_numpy(crops), "present": torch.tensor(present)}


def collate_pairs(pairs: Sequence[LabelledPair]) -> dict[str, torch.Tensor]:
    most = max([1, *(len(boxes) for pair in pairs for boxes in pair.boxes.values())])
    padded = np.zeros((len(pairs), 2, most, 5), np.float32)
    for row, pair in enumerate(pairs):
        for view, boxes in pair.boxes.items():
            padded[row, _PAIR.index(view), : len(boxes)] = boxes
    return {
        **stack_crops([pair.crops for pair in pairs]),
        "fractured": torch.tensor([pair.fractured for pair in pairs]),
        "boxes": torch.from_numpy(padded),
        "boxed": torch.tensor([[view in pair.boxes for view in _PAIR] for pair in pairs]),
    }
