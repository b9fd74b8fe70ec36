"""Trained stage 2 networks on torch, behind the plain callable that inference asks for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_modules.inference.protocols import Detections, Tensors
from lightning_modules.rotated import batched_nms_rotated
from lightning_modules.rotated.coder import decode
from lightning_modules.stage2.network import FractureNetwork, build_network
from lightning_modules.stage2.spec import NetworkSpec
from lightning_modules.training.arrays import device_of, exact_inference, fill, tensors_of


class Committee(nn.Module):
    """One or more networks that share their anchors. Their logits and offsets are averaged."""

    def __init__(self, networks: Sequence[FractureNetwork], candidates: int) -> None:
        super().__init__()
        self.networks: Any = nn.ModuleList(networks)
        self.candidates = min(candidates, len(networks[0].anchors))

    def forward(self, crops: Tensor, view: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For one study's P crops: its logit (1,), boxes (P, K, 5), their logits, heat maps."""
        study = torch.zeros_like(view)
        outputs = [network(crops, study, view, 1) for network in self.networks]
        parts = [(logit, e.anchor_logits, e.offsets, e.cell_logits) for logit, e in outputs]
        logit, logits, offsets, cells = (torch.stack(p).mean(0) for p in zip(*parts, strict=True))
        logits, best = logits.topk(self.candidates, dim=1)
        offsets = offsets.gather(1, best[..., None].expand(-1, -1, 5))
        return logit, decode(offsets, self.networks[0].anchors[best]), logits, cells.sigmoid()


class TorchCropReader:
    def __init__(self, spec: NetworkSpec, networks: Sequence[FractureNetwork]) -> None:
        self.selection = spec.selection
        self.committee = Committee(networks, spec.selection.candidates).eval()

    @classmethod
    def load(cls, spec: NetworkSpec, tensors: Tensors, device: str) -> "TorchCropReader":
        reader = cls(spec, [build_network(spec) for _ in range(spec.networks)])
        fill(reader.committee, tensors).to(device)
        return reader

    def tensors(self) -> Tensors:
        return tensors_of(self.committee)

    def __call__(self, crops: np.ndarray, views: np.ndarray) -> Detections:
        device, selection = device_of(self.committee), self.selection
        with exact_inference():
            logit, boxes, logits, heat = self.committee(
                torch.from_numpy(crops).to(device), torch.from_numpy(views).to(device)
            )
            threshold = 1 if selection.nms_iou is None else selection.nms_iou
            kept = batched_nms_rotated(boxes, logits, threshold, selection.max_boxes).cpu().numpy()
            scored = torch.cat([boxes, logits.sigmoid()[..., None]], dim=2).cpu().numpy()
        chosen = [rows[at[at >= 0]] for rows, at in zip(scored, kept, strict=True)]
        return Detections(logit.item(), chosen, heat.cpu().numpy())
