"""The CUDA path against the CPU path: on a GPU, or in Numba's simulator.

Plain unittest, so that a GPU machine needs only torch, Lightning, timm, Numba and numba-cuda.
"""

import os
import unittest
from contextlib import ExitStack, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import pytorch_lightning as pl
import torch

from experiments.benchmarks.scenes import SCENES, scene
from lightning_modules.rotated import batched_nms_rotated, box_iou_rotated, nms_rotated

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
REAL = torch.cuda.is_available() and not SIMULATED
SIZES = (1, 64, 65, 200) if SIMULATED else (1, 64, 65, 2048, 2049, 20_000)


def on_gpu(op, *arguments):
    if REAL:
        return op(*(a.cuda() if torch.is_tensor(a) else a for a in arguments)).cpu()
    from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

    from lightning_modules.rotated import gpu

    # The whole wrapper runs, on CPU tensors. Only devices, streams and pointers are stand-ins.
    two_block_tiles = partial(gpu.batched_nms, tile_blocks=2)
    backend = SimpleNamespace(box_iou=gpu.box_iou, batched_nms=two_block_tiles)
    stand_ins = {
        "lightning_modules.rotated.ops.backend_for": lambda _: backend,
        "torch.cuda.device": nullcontext,
        "torch.cuda.current_stream": lambda _: SimpleNamespace(cuda_stream=0),
        "numba.cuda.gpus": {None: nullcontext()},
        "numba.cuda.external_stream": int,
        "numba.cuda.as_cuda_array": lambda tensor, sync: FakeCUDAArray(tensor.numpy()),
    }
    with ExitStack() as stack:
        for target, stand_in in stand_ins.items():
            stack.enter_context(patch(target, stand_in, create=True))
        return op(*arguments)


@unittest.skipUnless(REAL or SIMULATED, "no GPU")
class SameAsOnTheCpu(unittest.TestCase):
    def check(self, op, *arguments):
        torch.testing.assert_close(on_gpu(op, *arguments), op(*arguments), atol=1e-6, rtol=0)

    def test_iou_across_blocks(self):
        boxes, _ = scene("dense", 130)
        for a, b in [(boxes, boxes[:3]), (boxes[:65], boxes[60:]), (boxes[:0], boxes)]:
            self.check(box_iou_rotated, a, b)

    def test_nms_across_blocks_and_tiles_with_ties(self):
        for kind in SCENES:
            for size in SIZES:
                with self.subTest(kind=kind, size=size):
                    boxes, scores = scene(kind, size)
                    self.check(nms_rotated, boxes, scores.round(decimals=1), 0.3)

    def test_batches_stop_at_max_boxes(self):
        boxes, scores = map(torch.stack, zip(*(scene(kind, 270) for kind in SCENES), strict=True))
        for max_boxes in (5, 64, 140):
            self.check(batched_nms_rotated, boxes, scores, 0.2, max_boxes)

    def test_odd_input(self):
        boxes, scores = scene("dense", 80)
        boxes[2, 2], boxes[4, 0], boxes[6, 4], scores[8] = 0, torch.nan, torch.inf, torch.nan
        for dtype in (torch.float16, torch.float32, torch.float64):
            strided = boxes.to(dtype).T.contiguous().T[::2]
            self.check(box_iou_rotated, strided, strided)
            self.check(nms_rotated, strided, scores.to(dtype)[::2], 0.1)


@unittest.skipUnless(REAL, "no GPU")
class OnARealGpu(unittest.TestCase):
    def test_each_device_and_a_busy_side_stream(self):
        boxes, scores = scene("clustered", 3000)
        for index in range(torch.cuda.device_count()):
            late, there = torch.zeros_like(boxes, device=index), (boxes.to(index), scores.to(index))
            torch.cuda.synchronize(index)
            with torch.cuda.stream(torch.cuda.Stream(index)):
                torch.cuda._sleep(100_000_000)  # a kernel on another stream would read zeros
                kept = nms_rotated(late.copy_(there[0]), there[1], 0.3)
                self.assertEqual(kept.device.index, index)
                self.assertEqual(kept.tolist(), nms_rotated(boxes, scores, 0.3).tolist())

    def test_opcheck(self):
        boxes, scores = (tensor.cuda() for tensor in scene("dense", 100))
        for op, arguments in [
            (torch.ops.scaphoid.box_iou_rotated, (boxes, boxes[:3])),
            (torch.ops.scaphoid.nms_rotated, (boxes, scores, 0.1)),
            (torch.ops.scaphoid.batched_nms_rotated, (boxes[None], scores[None], 0.1, 4)),
        ]:
            self.assertEqual(set(torch.library.opcheck(op, arguments).values()), {"SUCCESS"})


class MixedPrecision(unittest.TestCase):
    def test_stage_2_takes_steps(self):
        try:
            from experiments.benchmarks.head_outputs import SPEC, cracked_crops, small_detector
            from lightning_modules.stage2.committee import TorchCropReader
        except ModuleNotFoundError as error:
            self.skipTest(str(error))
        device = "cuda" if REAL else "cpu"
        for precision in ["16-mixed", "bf16-mixed"] if REAL else ["bf16-mixed"]:
            detector = small_detector()
            weight = detector.network.encoder.heads.box_heads[0].last.weight
            before = weight.detach().clone()
            trainer = pl.Trainer(
                accelerator=device,
                devices=1,
                precision=precision,
                max_steps=12 if REAL else 1,  # float16's loss scale may skip the first steps
                barebones=True,
            )
            batches = [cracked_crops("cpu")] * trainer.max_steps
            trainer.fit(detector, torch.utils.data.DataLoader(batches, batch_size=None))
            self.assertFalse(torch.equal(weight.detach().cpu(), before))
            read, study = TorchCropReader(SPEC, [detector.network.to(device)]), batches[0]
            found = read(study["crops"][:2].numpy(), study["view"][:2].numpy())
            self.assertTrue(
                all(len(boxes) and torch.tensor(boxes).isfinite().all() for boxes in found.boxes)
            )
