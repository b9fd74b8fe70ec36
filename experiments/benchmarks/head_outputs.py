"""Boxes as stage 2 really emits them, from a small model trained on drawn cracks."""

import torch
from torch import Tensor

from datamodules.geometry.crops import CropFormat
from datamodules.images.image import View
from datamodules.loaders.batches import Batch
from lightning_modules.rotated.coder import decode
from lightning_modules.rotated.matcher import Matcher
from lightning_modules.stage2.losses import Loss
from lightning_modules.stage2.module import FractureModule
from lightning_modules.stage2.network import build_network
from lightning_modules.stage2.spec import Architecture, NetworkSpec, Plan, Selection
from lightning_modules.training.schedule import Schedule

CROP_SIZE = 96
STUDIES = 12
SPEC = NetworkSpec(
    Architecture(
        backbone="resnet18",
        levels=3,
        channels=64,
        context=True,
        pyramid=True,
        shared_heads=True,
        head="paper",
        fusion=True,
        peak_cells=4,
    ),
    Plan(
        CropFormat(CROP_SIZE, margin=0, clahe_clip=None),
        anchor_shapes=[[(32, 13), (40, 17), (50, 21)]] * 3,
        anchor_angles=[-90, -60, -30, 0, 30, 60],
        views=[View.AP, View.LA],
        boxes=True,
    ),
    Selection(candidates=200, nms_iou=0.1, max_boxes=5),
)


def small_detector() -> FractureModule:
    torch.manual_seed(0)
    schedule = Schedule(30, STUDIES, "adamw", 1e-3, 0, clip_norm=1)
    return FractureModule(build_network(SPEC), Loss(2, 0.11), Matcher(0.45, 0.3), schedule)


def cracked_crops(device: str) -> Batch:
    """Noise, with a dark line along each crop's one box."""
    boxes = torch.rand(2 * STUDIES, 1, 5) * torch.tensor([40, 40, 16, 6, 180])
    boxes += torch.tensor([28, 28, 32, 14, -90])
    cx, cy, w, _, degrees = boxes[..., None].unbind(2)
    pixels = torch.arange(CROP_SIZE) + 0.5
    x, y, cos, sin = (
        pixels - cx,
        pixels[:, None] - cy,
        degrees.deg2rad().cos(),
        degrees.deg2rad().sin(),
    )
    line = ((x * cos - y * sin).abs() < w / 2) & ((x * sin + y * cos).abs() < 1)
    batch = {
        "crops": (torch.randint(120, 200, line.shape) - 100 * line).byte(),
        "study": torch.arange(2 * STUDIES) // 2,
        "view": torch.arange(2 * STUDIES) % 2,
        "fractured": torch.ones(STUDIES, dtype=torch.int64),
        "boxes": boxes,
        "boxed": torch.ones(2 * STUDIES, dtype=torch.bool),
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
        outputs = detector.network.encoder(cracked_crops(device)["crops"])
    scores, order = outputs.anchor_logits.sigmoid().sort(dim=1, descending=True)
    boxes = decode(outputs.offsets, detector.network.anchors).take_along_dim(
        order[..., None], dim=1
    )
    return boxes.cpu(), scores.cpu()
