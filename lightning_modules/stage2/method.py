"""The networks' way of answering for a study: from crops back to the picture."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import torch
from torch import nn

from datamodules.geometry.boxes import similarity, transform_boxes, transform_points, upright_box
from datamodules.geometry.crops import BoneRegion
from datamodules.images.image import View
from datamodules.loaders.batches import stack_crops
from lightning_modules.inference.answers import Finding, HeatMap, Marks
from lightning_modules.inference.protocols import Classifier
from lightning_modules.networks.two_view import Outputs
from lightning_modules.stage2.module import Batch, Detections, FractureDetector
from lightning_modules.training.weights import serialized

MAX_NETWORKS = 20  # in a committee


class NetworkClassifier(Classifier):
    """One network, or a committee that shares a spec. Its logits and offsets are averaged."""

    def __init__(self, detectors: Sequence[FractureDetector]) -> None:
        self.detectors, self.spec = detectors, detectors[0].spec
        self.module = detectors[0] if len(detectors) == 1 else nn.ModuleList(detectors)

    def weights(self) -> bytes:
        return serialized(self.module)

    def to(self, device: str) -> None:
        self.module.to(device)

    def assess(self, regions: Mapping[View, BoneRegion], side: str) -> Finding:
        crops = {view: region.crop() for view, region in regions.items()}
        batch = stack_crops([{view: crop.grey for view, crop in crops.items()}])
        probability, *per_view = map(torch.Tensor.cpu, self._detect(batch))
        marks = {}
        for (view, crop), *outputs in zip(crops.items(), *per_view, strict=True):
            boxes, scores, kept, heat = (output.numpy() for output in outputs)
            to_picture = np.linalg.inv(crop.from_picture)
            boxes = transform_boxes(boxes[kept].astype(float), to_picture)
            from_cells = to_picture @ similarity(zoom=len(crop.grey) / len(heat))
            marks[view] = Marks(
                fractures=np.column_stack([boxes, scores[kept]]),
                heat_map=_in_picture(heat, from_cells),
            )
        return Finding(probability.item(), marks)

    @torch.inference_mode()
    def _detect(self, batch: Batch) -> Detections:
        first = self.detectors[0]
        batch = {name: values.to(first.device) for name, values in batch.items()}
        outputs = zip(*(detector(batch) for detector in self.detectors), strict=True)
        mean = Outputs(*(torch.stack(parts).mean(dim=0) for parts in outputs))
        return first.detections(mean, batch["present"])


def _in_picture(heat: np.ndarray, from_cells: np.ndarray) -> HeatMap:
    """A square map that may be turned, on an upright grid round it."""
    square = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * len(heat)
    window = upright_box(transform_points(square, from_cells))
    side = window[2] - window[0]
    cells = round(side / np.hypot(*from_cells[0, :2]))
    # OpenCV counts from the first pixel's centre.
    warp = similarity((-0.5, -0.5), cells / side) @ similarity(-window[:2]) @ from_cells
    warp = warp @ similarity((0.5, 0.5))
    return HeatMap(cv2.warpAffine(heat, warp[:2], (cells, cells)), window)
