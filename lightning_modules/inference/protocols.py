"""What the pipeline asks of a stage 2."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from datamodules.geometry.crops import BoneRegion
from datamodules.images.image import View
from lightning_modules.inference.answers import Finding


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
