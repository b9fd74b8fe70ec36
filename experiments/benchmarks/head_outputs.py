"""Boxes as stage 2 really emits them, from a small model trained on drawn cracks."""

import torch
from lightning_modules.networks.two_view import Architecture
from lightning_modules.rotated.selection import BoxSelector
from torch import Tensor

from lightning_modules.rotated.anchors import Anchors
from lightning_modules.rotated.coder import decode
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage2.losses import AnchorLoss
from lightning_modules.stage2.module import Batch, DetectorSpec, FractureDetector
from lightning_modules.training.schedule import Schedule

CROP_SIZE = 96
STUDIES = 12


def small_detector() -> FractureDetector:
    torch.manual_seed(0)
    spec = DetectorSpec(
        crop_size=CROP_SIZE,
        architecture=Architecture("resnet18", 64, True, True, True, True, 4),
        anchors=Anchors([[(32, 13), (40, 17), (50, 21)]] * 3, [-90, -60, -30, 0, 30, 60]),
        matcher=Matcher(0.45, 0.3),
        loss=AnchorLoss(2, 0.11),
        selector=BoxSelector(200, 0.1, 5),
        schedule=Schedule(30, STUDIES, "adamw", 1e-3, 0, clip_norm=1),
        boxes=True,
        rescoring=True,
    )
    return FractureDetector(spec)


def cracked_crops(device: str) -> Batch:
    """Noise, with a dark line along each crop's one box."""
    boxes = torch.rand(STUDIES, 2, 1, 5) * torch.tensor([40, 40, 16, 6, 180])
    boxes += torch.tensor([28, 28, 32, 14, -90])
    cx, cy, w, _, degrees = boxes[..., None].unbind(3)
    pixels = torch.arange(CROP_SIZE) + 0.5
    x, y, cos, sin = (
        pixels - cx,
        pixels[:, None] - cy,
        degrees.deg2rad().cos(),
        degrees.deg2rad().sin(),
    )
    line = ((x * cos - y * sin).abs() < w / 2) & ((x * sin + y * cos).abs() < 1)
    both = torch.ones(STUDIES, 2, dtype=torch.bool)
    batch = {
        "crops": (torch.randint(120, 200, line.shape) - 100 * line).byte(),
        "present": both,
        "fractured": torch.ones(STUDIES, dtype=torch.int64),
        "boxes": boxes,
        "boxed": both,
    }
    return {name: values.to(device) for name, values in batch.items()}


def head_outputs(device: str) -> tuple[Tensor, Tensor]:
    """Every anchor's decoded box (24, N, 5) and score (24, N), best first, on the CPU."""
    detector = small_detector().to(device)
    optimizer = torch.optim.AdamW(detector.parameters(), detector.schedule.learning_rate)
    for _ in range(detector.schedule.steps):
        optimizer.zero_grad()
        torch.stack(list(detector.losses(cracked_crops(device)).values())).sum().backward()
        optimizer.step()
    with torch.no_grad():
        outputs = detector(cracked_crops(device))
    scores, order = outputs.anchor_logits.sigmoid().sort(dim=1, descending=True)
    boxes = decode(outputs.offsets, detector.anchors).take_along_dim(order[..., None], dim=1)
    return boxes.cpu(), scores.cpu()
