"""What the pipeline asks of a stage 2, and the network's way of answering."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from datamodules.boxes import transform_boxes, transform_points
from datamodules.cohort_tables import View
from datamodules.crops import BoneRegion
from datamodules.pairs import stack_crops
from lightning_modules.answers import Finding, HeatMap, Marks
from lightning_modules.stage2 import FractureDetector
from lightning_modules.weights import serialized


class Classifier(ABC):
    """Located bones in; probability, boxes and heat maps out."""

    spec: Any  # all that it takes to rebuild it, its weights aside

    @abstractmethod
    def assess(self, regions: Mapping[View, BoneRegion], side: str) -> Finding:
        """`regions` has one view or both, AP first. `side` is L, R or empty."""

    def objection(self, region: BoneRegion) -> str:
        """Why it cannot judge this bone, or nothing."""
        return ""

    @abstractmethod
    def weights(self) -> bytes:
        """All that was learnt, as safetensors."""

    def to(self, device: str) -> None:  # noqa: B027
        """A method that needs no GPU stays where it is."""


class NetworkClassifier(Classifier):
    def __init__(self, detector: FractureDetector) -> None:
        self.detector, self.spec = detector, detector.spec

    def weights(self) -> bytes:
        return serialized(self.detector)

    def to(self, device: str) -> None:
        self.detector.to(device)

    def assess(self, regions: Mapping[View, BoneRegion], side: str) -> Finding:
        crops = {view: region.crop() for view, region in regions.items()}
        batch = stack_crops([{view: crop.grey for view, crop in crops.items()}])
        batch = {name: values.to(self.detector.device) for name, values in batch.items()}
        probability, *per_view = map(torch.Tensor.cpu, self.detector.predict_step(batch))
        marks = {}
        for (view, crop), *outputs in zip(crops.items(), *per_view, strict=True):
            boxes, scores, kept, heat = (output.numpy() for output in outputs)
            to_picture = np.linalg.inv(crop.from_picture)
            boxes = transform_boxes(boxes[kept].astype(float), to_picture)
            window = transform_points(np.array([(0, 0), crop.grey.shape]), to_picture).ravel()
            marks[view] = Marks(
                fractures=np.column_stack([boxes, scores[kept]]), heat_map=HeatMap(heat, window)
            )
        return Finding(probability.item(), marks)
