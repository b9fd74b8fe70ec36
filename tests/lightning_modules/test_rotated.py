import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from experiments.benchmarks.scenes import SCENES, scene
from lightning_modules.rotated import batched_nms_rotated, box_iou_rotated, nms_rotated
from tests.geometry import random_boxes, reference_iou
from tests.helpers import REPOSITORY, SHARED, needs_detectron2, needs_shared, python


def paired_ious(a, b):
    forward, backward = box_iou_rotated(a, b).diag(), box_iou_rotated(b, a).diag()
    torch.testing.assert_close(forward, backward, atol=1e-5, rtol=0)
    assert ((forward >= 0) & (forward <= 1)).all()
    return forward


def greedy(boxes, scores, threshold):
    ious, kept = box_iou_rotated(boxes, boxes), []
    for index in sorted(range(len(boxes)), key=lambda i: (-scores[i], i)):
        if not (ious[index, kept] > threshold).any():
            kept.append(index)
    return kept


@needs_shared
def test_the_hard_pairs():
    table = pd.read_csv(SHARED / "rotated-iou.csv")
    a, b = (torch.tensor(table.filter(regex=f"^{name}_").to_numpy()) for name in "ab")
    np.testing.assert_allclose(paired_ious(a, b), table.iou, atol=1e-4)


def hard_pairs(kind, rng, count=200):
    a, b = random_boxes(rng, count, extent=30), random_boxes(rng, count, extent=30)
    if kind == "identical":
        b = a
    elif kind == "nearly identical":
        b = a + rng.normal(0, 1, a.shape) * 10 ** rng.uniform(-6, -2, (count, 1))
    elif kind == "shared edges":
        a[:, 4] = rng.choice([0, 30, 45, 90, -90, 180], count)
        a, b = a.round(), a.round()
        step, radians = a[:, 2] * rng.choice([0.5, 1], count), np.radians(a[:, 4])
        b[:, :2] += step[:, None] * np.column_stack([np.cos(radians), -np.sin(radians)])
    elif kind == "slivers":
        a[:, 2], a[:, 3] = rng.uniform(100, 2000, count), 10 ** rng.uniform(-6, -1, count)
        b[::2] = a[::2] * rng.uniform(1, [1, 1, 2, 2, 1], (count // 2, 5))
    elif kind == "far from the origin":
        a[:, :2], b[:, :2] = a[:, :2] + 1e4, b[:, :2] + 1e4
    elif kind == "huge angles":
        a[:, 4], b[:, 4] = rng.uniform(-1e6, 1e6, (2, count))
    return torch.tensor(a).float(), torch.tensor(b).float()


@pytest.mark.parametrize(
    "kind",
    [
        "random",
        "identical",
        "nearly identical",
        "shared edges",
        "slivers",
        "far from the origin",
        "huge angles",
    ],
)
def test_iou_agrees_with_shapely(kind):
    a, b = hard_pairs(kind, np.random.default_rng(0))
    expected = list(map(reference_iou, a, b))
    assert max(expected) > 0.3
    np.testing.assert_allclose(paired_ious(a, b), expected, atol=1e-4)


@pytest.mark.parametrize("threshold", [0, 0.1, 0.5, 1])
@pytest.mark.parametrize("kind", SCENES)
def test_nms_keeps_what_plain_greedy_suppression_keeps(kind, threshold):
    boxes, scores = scene(kind, 400)
    scores = scores.round(decimals=1)  # many ties
    assert nms_rotated(boxes, scores, threshold).tolist() == greedy(
        boxes, scores.tolist(), threshold
    )


def test_one_giant_or_distant_box_does_not_upset_the_grid():
    boxes, scores = scene("clustered", 200)
    for outlier in ([0, 0, 1e4, 1e4, 10], [-3e38, 3e38, 5, 5, 0]):
        boxes[7] = torch.tensor(outlier)
        assert nms_rotated(boxes, scores, 0).tolist() == greedy(boxes, scores.tolist(), 0)


def test_an_iou_equal_to_the_threshold_does_not_suppress():
    boxes = torch.tensor([[0.0, 0, 4, 4, 0], [0, 0, 4, 2, 0]])
    assert nms_rotated(boxes, torch.tensor([1, 0]), 0.5).tolist() == [0, 1]


@needs_detectron2
def test_detectron2_gives_the_same_answers():
    from detectron2 import layers

    boxes, scores = scene("dense", 200)
    expected = layers.rotated_boxes.pairwise_iou_rotated(boxes, boxes[:50])
    torch.testing.assert_close(box_iou_rotated(boxes, boxes[:50]), expected, atol=1e-4, rtol=0)
    assert torch.equal(nms_rotated(boxes, scores, 0.3), layers.nms_rotated(boxes, scores, 0.3))


@pytest.mark.parametrize("max_boxes", [0, 3, 150])
def test_a_batch_is_its_pictures_alone_cut_at_max_boxes(max_boxes):
    pictures = [scene(kind, 100) for kind in SCENES]
    kept = batched_nms_rotated(*map(torch.stack, zip(*pictures, strict=True)), 0.2, max_boxes)
    for row, picture in zip(kept, pictures, strict=True):
        assert row.tolist() == (nms_rotated(*picture, 0.2).tolist() + [-1] * max_boxes)[:max_boxes]


def test_empty_tensors_give_empty_results():
    none, some = torch.empty(0, 5), torch.ones(3, 5)
    assert (box_iou_rotated(none, some).shape, box_iou_rotated(some, none).shape) == (
        (0, 3),
        (3, 0),
    )
    kept = nms_rotated(none, torch.empty(0), 0.5)
    assert (kept.shape, kept.dtype) == ((0,), torch.int64)
    assert batched_nms_rotated(none[None], torch.empty(1, 0), 0.5, 2).tolist() == [[-1, -1]]


def test_empty_and_non_finite_boxes_overlap_nothing():
    faults = [
        (2, 0),
        (3, -1),
        *((i, value) for i in range(5) for value in (np.nan, np.inf, -np.inf)),
    ]
    boxes = torch.tensor([0.0, 0, 10, 10, 0]).repeat(len(faults) + 1, 1)
    for row, (column, value) in enumerate(faults, start=1):
        boxes[row, column] = value
    assert box_iou_rotated(boxes, boxes).nonzero().tolist() == [[0, 0]]
    assert len(nms_rotated(boxes, torch.ones(len(boxes)), 0)) == len(boxes)
    assert nms_rotated(boxes[[0, 0]], torch.tensor([np.nan, -5]), 0.5).tolist() == [1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_other_types_strides_gradients_and_autocast(dtype):
    boxes, scores = (tensor.to(dtype)[::2].requires_grad_() for tensor in scene("dense", 100))
    plain = boxes.detach().float().contiguous()
    with torch.autocast("cpu"):
        ious, kept = box_iou_rotated(boxes, boxes.T.contiguous().T), nms_rotated(boxes, scores, 0.1)
    torch.testing.assert_close(ious, box_iou_rotated(plain, plain), atol=0, rtol=0)
    assert kept.tolist() == greedy(plain, scores.tolist(), 0.1)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("a must", lambda b, s: box_iou_rotated(b[:, :4], b)),
        ("b must", lambda b, s: box_iou_rotated(b, b[0])),
        ("b is on meta", lambda b, s: box_iou_rotated(b, b.to("meta"))),
        ("boxes must", lambda b, s: batched_nms_rotated(b, s, 0.5, 1)),
        ("scores must", lambda b, s: nms_rotated(b, s[1:], 0.5)),
        ("scores is on meta", lambda b, s: nms_rotated(b, s.to("meta"), 0.5)),
        ("iou_threshold", lambda b, s: nms_rotated(b, s, np.nan)),
        ("max_boxes", lambda b, s: batched_nms_rotated(b[None], s[None], 0.5, -1)),
    ],
)
def test_a_wrong_argument_is_named(name, call):
    with pytest.raises(ValueError, match=name):
        call(*scene("dense", 4))


def test_the_ops_pass_opcheck():
    boxes, scores = scene("dense", 20)
    for op, arguments in [
        (torch.ops.scaphoid.box_iou_rotated, (boxes, boxes[:3])),
        (torch.ops.scaphoid.nms_rotated, (boxes, scores, 0.1)),
        (torch.ops.scaphoid.batched_nms_rotated, (boxes[None], scores[None], 0.1, 4)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_compiled_code_is_cached_and_needs_no_writable_folder(tmp_path, monkeypatch):
    shutil.copy(REPOSITORY / "lightning_modules/rotated/overlap.py", tmp_path)
    code = (
        "import numpy as np, overlap; box, iou = np.ones((1, 5), 'f'), np.zeros((1, 1), 'f');"
        "overlap.pairwise_iou(box, box, iou);"
        "print(iou.item(), len(overlap.pairwise_iou.stats.cache_hits))"
    )

    def iou_and_cache_hits():
        return python("-c", code, cwd=tmp_path).stdout.split()

    # Files in the folders' places stop root too, which permissions would not.
    for blocked in ("__pycache__", "cache"):
        (tmp_path / blocked).touch()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert iou_and_cache_hits() == ["1.0", "0"]
    (tmp_path / "cache").unlink()
    assert [iou_and_cache_hits(), iou_and_cache_hits()] == [["1.0", "0"], ["1.0", "1"]]
