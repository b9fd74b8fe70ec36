"""The finder's network, its targets and its loss. Shapes: N windows, C channels, H×W cells."""

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.geometry.wrist import Wrist
from lightning_modules.finder import cells

BACKBONE = "resnet18.tv_in1k"
_NEAR = 13  # pixels; every point has a cell's centre within this distance


class FinderNetwork(nn.Module):
    """Standardised grey images (N, 1, 16 H, 16 W) to cells (N, H, W, C)."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.stages = timm.create_model(
            BACKBONE, pretrained=pretrained, in_chans=1, features_only=True, out_indices=(3,)
        )
        last = nn.Conv2d(128, cells.CHANNELS, 1)
        nn.init.normal_(last.weight, std=0.01)
        last.bias = nn.Parameter(torch.zeros(cells.CHANNELS))
        last.bias.data[cells.HEAT] = -4  # few cells hold a wrist
        self.neck = nn.Sequential(
            nn.Conv2d(256, 128, 3, padding=1, bias=False), nn.BatchNorm2d(128), nn.ReLU()
        )
        self.head = last

    def forward(self, grey: Tensor) -> Tensor:
        features = self.neck(self.stages(grey)[0])
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for the offsets
            return self.head(features.float()).permute(0, 2, 3, 1)


def targets(wrists: list[Wrist], side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For one window: what the cells should hold (H, W, C), and two weights (H, W).

    The first weight is for the heat, the second for all else. An unknown view is all zeros.
    """
    centres = cells.cell_centres(side // cells.STRIDE, side // cells.STRIDE)
    wanted = np.zeros((*centres.shape[:2], cells.CHANNELS), np.float32)
    heat_weight = np.ones(centres.shape[:2], np.float32)
    pose_weight = np.zeros_like(heat_weight)
    for wrist in wrists:
        offsets = wrist.centre - centres
        distances = np.linalg.norm(offsets, axis=-1)
        around = distances < max(26, 0.4 * wrist.size)
        angle = np.radians(wrist.direction)
        wanted[around, cells.HEAT] = distances[around] < _NEAR
        wanted[around, cells.OFFSET] = offsets[around] / cells.STRIDE
        wanted[around, cells.DIRECTION] = np.cos(angle), np.sin(angle)
        wanted[around, cells.LOG_SIZE] = np.log(wrist.size / cells.WRIST_PIXELS)
        wanted[around, cells.INVERTED] = wrist.inverted
        wanted[around, cells.VIEW] = [wrist.view_is_sure and wrist.view == v for v in cells.VIEWS]
        heat_weight[around] = distances[around] < _NEAR  # the ring may say either
        pose_weight[around] = np.exp(-0.5 * (distances[around] / cells.STRIDE) ** 2)
    return wanted, heat_weight, pose_weight


def losses(
    found: Tensor, wanted: Tensor, heat_weight: Tensor, pose_weight: Tensor
) -> dict[str, Tensor]:
    """The weighted terms, each a mean over the windows."""

    def binary(channel: int) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            found[..., channel], wanted[..., channel], reduction="none"
        )

    errors = functional.smooth_l1_loss(found, wanted, reduction="none", beta=0.04)
    view = -(wanted[..., cells.VIEW] * found[..., cells.VIEW].log_softmax(-1)).sum(-1)
    terms = {
        "heat": 0.5 * heat_weight * binary(cells.HEAT),
        "offset": 0.5 * pose_weight * errors[..., cells.OFFSET].sum(-1),
        "direction": 0.6 * pose_weight * errors[..., cells.DIRECTION].sum(-1),
        "size": 1.0 * pose_weight * errors[..., cells.LOG_SIZE],
        "inverted": 0.15 * pose_weight * binary(cells.INVERTED),
        "view": 0.15 * pose_weight * view,
    }
    return {name: term.sum() / len(found) for name, term in terms.items()}
