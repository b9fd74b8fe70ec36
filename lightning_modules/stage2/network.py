"""Stage 2's network: an encoder for each crop, and a head for each study."""

import torch
from torch import Tensor, nn

from datamodules.images.image import View
from lightning_modules.networks.backbone import build_backbone
from lightning_modules.networks.context import ContextExtractor
from lightning_modules.networks.encoder import CropEncoder, Encoded
from lightning_modules.networks.fusion import SeparateViewsHead, StudyHead
from lightning_modules.networks.heads import AnchorHeads
from lightning_modules.networks.layers import PerLevel
from lightning_modules.networks.pyramid import Pyramid
from lightning_modules.parts import find_part
from lightning_modules.rotated.anchors import Anchors
from lightning_modules.stage2.spec import NetworkSpec


class FractureNetwork(nn.Module):
    anchors: Tensor  # (N, 5)

    def __init__(self, encoder: CropEncoder, head: StudyHead, anchors: Tensor) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.register_buffer("anchors", anchors, persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # it is faster

    def forward(
        self, crops: Tensor, study: Tensor, view: Tensor, studies: int
    ) -> tuple[Tensor, Encoded]:
        """Each study's logit (B,), and each crop's encoding, for a flat batch."""
        encoded = self.encoder(crops)
        in_study = study == torch.arange(studies, device=study.device)[:, None, None]
        in_view = view == torch.arange(len(View), device=view.device)[:, None]
        with torch.autocast("cuda" if crops.is_cuda else "cpu", enabled=False):
            return self.head(encoded, in_study & in_view), encoded


def build_network(spec: NetworkSpec) -> FractureNetwork:
    """With random weights."""
    architecture, plan = spec.architecture, spec.plan
    channels, levels = architecture.channels, architecture.levels
    anchors = Anchors(plan.anchor_shapes, plan.anchor_angles)
    backbone = build_backbone(architecture.backbone, levels)
    widths = backbone.channels
    encoder = CropEncoder(
        backbone,
        PerLevel(map(ContextExtractor, widths)) if architecture.context else nn.Identity(),
        Pyramid(widths, channels)
        if architecture.pyramid
        else PerLevel(nn.Conv2d(width, channels, 1) for width in widths),
        AnchorHeads(
            channels=channels,
            anchors_per_cell=anchors.per_cell,
            levels=levels,
            shared=architecture.shared_heads,
        ),
    )
    kind = find_part(architecture.head, StudyHead) if architecture.fusion else SeparateViewsHead
    head = kind(channels=channels, levels=levels, peak_cells=architecture.peak_cells)
    return FractureNetwork(encoder, head, anchor_grid(spec))


def anchor_grid(spec: NetworkSpec) -> Tensor:
    anchors = Anchors(spec.plan.anchor_shapes, spec.plan.anchor_angles)
    return anchors.grid(spec.plan.crop_format.size, spec.architecture.strides)
