"""Stage 2's batches. They are flat: P crops of B studies, each crop with its study and view.

crops      uint8 (P, S, S)
study      int64 (P,), from 0 to B - 1
view       int64 (P,), the position in `View`
boxes      float32 (P, M, 5) in crop pixels, padded with zeros to M >= 1
boxed      bool (P,): the crop's boxes are known, so it trains the anchors
fractured  int64 (B,)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from datamodules.images.image import View

Batch = dict[str, torch.Tensor]


class LabelledCrop(NamedTuple):
    grey: np.ndarray
    view: View
    boxes: np.ndarray | None  # (M, 5) in crop pixels; None where they are not known


class LabelledCrops(NamedTuple):
    """Of one study."""

    crops: list[LabelledCrop]
    fractured: int


def collate_studies(studies: Sequence[LabelledCrops]) -> Batch:
    crops = [crop for study in studies for crop in study.crops]
    known = {row: crop.boxes for row, crop in enumerate(crops) if crop.boxes is not None}
    padded = np.zeros((len(crops), max([1, *map(len, known.values())]), 5), np.float32)
    for row, boxes in known.items():
        padded[row, : len(boxes)] = boxes
    return {
        "crops": torch.from_numpy(np.stack([crop.grey for crop in crops])),
        "study": torch.tensor([at for at, study in enumerate(studies) for _ in study.crops]),
        "view": torch.tensor([list(View).index(crop.view) for crop in crops]),
        "boxes": torch.from_numpy(padded),
        "boxed": torch.tensor([crop.boxes is not None for crop in crops]),
        "fractured": torch.tensor([study.fractured for study in studies]),
    }
