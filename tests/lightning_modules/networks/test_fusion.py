import pytest
import torch

from lightning_modules.networks.encoder import Encoded
from lightning_modules.networks.fusion import AnyViewHead, PaperHead

AP, LA, OBL, SCAPHOID = range(4)


def logit_of(head, *crops):
    """Of one study. Each crop is its view, its pooled features and its box map's logit."""
    views, pooled, peaks = zip(*crops, strict=True)
    cells = torch.tensor(peaks)[:, None, None].expand(-1, 8, 8)
    members = (torch.tensor(views) == torch.arange(4)[:, None])[None]
    return head(Encoded(torch.stack(pooled), None, None, cells), members).item()


def crop(view, peak=0.0):
    return view, torch.randn(2, 4), peak


def test_views_that_show_nothing_do_not_dilute_one_that_shows_a_fracture():
    any_view, paper = (k(channels=4, levels=2, peak_cells=4) for k in (AnyViewHead, PaperHead))
    oblique, others = crop(OBL, 2.0), [crop(view, -8.0) for view in (AP, LA, SCAPHOID, AP, OBL)]
    assert logit_of(any_view, oblique, *others) >= logit_of(any_view, oblique) > 4
    assert logit_of(any_view, *others) < -4
    assert logit_of(paper, oblique, *others) < 0 < logit_of(paper, oblique)


@pytest.mark.parametrize("kind", [AnyViewHead, PaperHead])
def test_more_exposures_of_a_view_make_no_fracture_likelier(kind):
    head, pair = kind(channels=4, levels=2, peak_cells=4), [crop(AP, 1.0), crop(LA, -1.0)]
    for weight in head.parameters():
        torch.nn.init.normal_(weight)
    assert logit_of(head, *pair * 3) == pytest.approx(logit_of(head, *pair), abs=1e-4)


def test_the_papers_fusion_gates_both_views_with_one_weight():
    head, ap, la = PaperHead(channels=4, levels=2, peak_cells=0), crop(AP), crop(LA)
    fused = 0
    for gate, frontal, lateral in zip(head.gates, ap[1], la[1], strict=True):
        weight = gate(torch.cat([frontal, lateral])).sigmoid()
        fused = fused + torch.cat([frontal * weight, lateral * weight])
    healthy, fractured = head.classifier(fused).tolist()
    assert logit_of(head, la, ap) == pytest.approx(fractured - healthy, abs=1e-6)
