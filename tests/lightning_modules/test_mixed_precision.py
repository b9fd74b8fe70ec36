"""Stage 1's geometry under bfloat16, which rounds to multiples of 8 beyond 1,024."""

import torch

from lightning_modules.stage1.detector import build_detector
from lightning_modules.stage1.spec import LocalizerKind
from tests.helpers import TINY, needs_detectron2

BONE = torch.tensor([[1061.0, 1203.0, 1131.0, 1301.0]])


def losses_in_bfloat16(detector):
    image = torch.randint(256, (1400, 1200), generator=torch.manual_seed(0)).byte()
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        return torch.stack([loss.float() for loss in detector.losses([image], [BONE]).values()])


def test_one_stage_keeps_its_anchors_and_boxes_exact():
    detector = build_detector(LocalizerKind.ONE_STAGE, {"backbone": TINY, "channels": 32})
    seen = {}
    for name in ("anchor_generator", "head"):
        part = getattr(detector.model, name)
        part.register_forward_hook(lambda _, __, output, name=name: seen.update({name: output}))
    assert losses_in_bfloat16(detector).isfinite().all()
    (anchors,) = seen["anchor_generator"]
    assert set((anchors[:, 2:] - anchors[:, :2]).unique().tolist()) == {8, 16, 32}
    assert seen["head"]["bbox_regression"].dtype == torch.float32


@needs_detectron2
def test_faster_rcnn_pools_exactly_at_its_targets(monkeypatch):
    from torchvision.ops import roi_align

    from lightning_modules.stage1.faster_rcnn import read_config

    pooled = []

    def recording(features, boxes, *rest):
        pooled.extend(boxes[:, 1:].tolist())
        return roi_align(features, boxes, *rest)

    detector = build_detector(LocalizerKind.FASTER_RCNN, {"config": read_config("fast")})
    aligner = type(detector.model.roi_heads.box_pooler.level_poolers[0])
    monkeypatch.setitem(aligner.forward.__globals__, "roi_align", recording)
    assert losses_in_bfloat16(detector).isfinite().all()
    assert BONE[0].tolist() in pooled  # Detectron2 adds the labelled box to its proposals
