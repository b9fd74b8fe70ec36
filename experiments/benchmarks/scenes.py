"""Seeded scenes of rotated boxes with scores."""

import math

import torch
from torch import Tensor

SCENES = ("sparse", "clustered", "dense")
CLUSTER_SIZE = 20


def scene(kind: str, count: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Boxes with sides of 10 to 100 px, at any angle.

    sparse: few touch. clustered: 20 noisy copies of each sparse object. dense: all in one crop.
    """
    generator = torch.Generator().manual_seed(seed)
    objects = math.ceil(count / CLUSTER_SIZE) if kind == "clustered" else count
    extent = 256 if kind == "dense" else 200 * math.sqrt(objects)
    boxes = torch.rand(objects, 5, generator=generator) * torch.tensor(
        [extent, extent, 90, 90, 180]
    )
    boxes += torch.tensor([0, 0, 10, 10, -90])
    if kind == "clustered":
        boxes = boxes.repeat(CLUSTER_SIZE, 1)[:count]
        noise = torch.randn(count, 5, generator=generator)
        boxes[:, 2:4] *= (0.1 * noise[:, 2:4]).exp()
        boxes += noise * torch.tensor([4, 4, 0, 0, 8])
    return boxes, torch.randperm(count, generator=generator) / count  # no ties
