"""From a part's description and weights to ONNX graphs that are proven against torch."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from datamodules.geometry.framing import WristWindow
from datamodules.images.image import View
from lightning_modules.bundle_format import FEATURES, MemberDescription
from lightning_modules.inference.protocols import Tensors
from lightning_modules.portable.networks import open_graph, weight_location
from lightning_modules.stage1.interface import Detector
from lightning_modules.stage1.module import TorchBoneDetector
from lightning_modules.stage1.spec import LocalizerSpec
from lightning_modules.stage2.blend import PARTNER, BlendSpec
from lightning_modules.stage2.committee import TorchCropReader
from lightning_modules.stage2.spec import NetworkSpec

log = logging.getLogger(__name__)

_OPSET = 17
_TOLERANCE = 1e-3
_ANY_SIZE = {"grey": {0: "height", 1: "width"}}


class _Detect(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, grey: Tensor) -> Tensor:
        boxes, scores = self.detector.detect(grey)
        return torch.cat([boxes, scores[:, None]], dim=1)


class _Describe(_Detect):
    def forward(self, grey: Tensor) -> Tensor:
        return self.detector.features(grey).mean(dim=(1, 2))


def member_graphs(member: MemberDescription, parts: dict[str, Tensors]) -> dict[str, bytes]:
    """For those of the `parts` that are networks. If one does not export, there are none."""
    stage1, stage2 = member.stage1, member.stage2
    makers: dict[str, Callable[[], bytes]] = {}
    if isinstance(stage1, LocalizerSpec):
        makers["stage1"] = partial(_detector_graph, stage1, parts["stage1"])
        if "familiarity" in parts:
            makers[FEATURES] = partial(_detector_graph, stage1, parts["stage1"], features=True)
    if isinstance(stage2, BlendSpec):
        if PARTNER in parts:
            makers[PARTNER] = partial(_committee_graph, stage2.partner, parts[PARTNER])
        stage2 = stage2.own
    if isinstance(stage2, NetworkSpec):
        makers["stage2"] = partial(_committee_graph, stage2, parts["stage2"])
    try:
        return {part: make() for part, make in makers.items()}
    except Exception as error:  # a part of the user's own may hold any operation
        cause = str(error).partition("\n")[0][:200]
        log.warning("This model does not export to ONNX (%s), so its bundle needs torch.", cause)
        return {}


def _detector_graph(spec: LocalizerSpec, tensors: Tensors, features: bool = False) -> bytes:
    """From `grey` (H, W) to rows of x1, y1, x2, y2, score; or to the backbone's mean `features`."""
    detector = TorchBoneDetector.load(spec, tensors, "cpu").detector
    module = _Describe(detector) if features else _Detect(detector)
    if isinstance(spec.framing, WristWindow) and not features:
        traced, tried, axes = (spec.framing.size,) * 2, (spec.framing.size,) * 2, {}
    else:
        traced, tried, axes = (200, 168), (150, 230), _ANY_SIZE
    graph = _trace(module, {"grey": _noise(traced)}, axes, tensors, "detector.")
    # Near a threshold, the last digit decides on a box. So only the best score has to agree.
    ours, theirs = _first_outputs(graph, tensors, module, {"grey": _noise(tried)})
    _require_same(*(rows if features else rows[:, 4].max(initial=0) for rows in (ours, theirs)))
    return graph


def _committee_graph(spec: NetworkSpec, tensors: Tensors) -> bytes:
    """From any number of `crops` and their `views` to what `Committee` gives."""
    committee, size = (
        TorchCropReader.load(spec, tensors, "cpu").committee,
        spec.plan.crop_format.size,
    )

    def study(crops: int) -> Tensors:
        return {"crops": _noise((crops, size, size)), "views": np.arange(crops) % len(View)}

    graph = _trace(committee, study(2), {"crops": {0: "crops"}, "views": {0: "crops"}}, tensors)
    _require_same(*_first_outputs(graph, tensors, committee, study(5)))
    return graph


def _trace(
    module: nn.Module, inputs: Tensors, axes: dict, tensors: Tensors, prefix: str = ""
) -> bytes:
    """`prefix` stands before the names of the `tensors` in `module`."""
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # of what tracing may get wrong, which the callers test
        torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
            # With these two, each weight stays as it is stored, under its own name.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    model = onnx.load_from_string(file.getvalue())
    _leave_out_weights(model.graph, tensors, prefix)
    _leave_out_origin(model.graph)
    return model.SerializeToString()


def _leave_out_weights(graph: onnx.GraphProto, tensors: Tensors, prefix: str) -> None:
    """Declare them as external data under their stored names, which `open_graph` fills in."""
    traced = {weight.name for weight in graph.initializer}
    inputs = [given for given in graph.input if given.name not in traced]
    del graph.input[:]
    graph.input.extend(inputs)
    stored = {prefix + name: name for name in tensors}
    for weight in graph.initializer:
        if weight.name in stored:
            weight.name, weight.data_location = stored[weight.name], onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value=weight_location(weight.name))
            weight.ClearField("raw_data")
    for node in _nodes(graph):
        node.input[:] = [stored.get(name, name) for name in node.input]


def _leave_out_origin(graph: onnx.GraphProto) -> None:
    """torch may note each node's stack trace, with the paths of this machine."""
    for node in _nodes(graph):
        node.ClearField("doc_string")
        node.ClearField("name")


def _nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    branches = [field.g for node in graph.node for field in node.attribute if field.HasField("g")]
    return [*graph.node, *(node for branch in branches for node in _nodes(branch))]


def _first_outputs(
    graph: bytes, tensors: Tensors, module: nn.Module, inputs: Tensors
) -> tuple[np.ndarray, np.ndarray]:
    with torch.inference_mode():
        expected = module(*map(torch.from_numpy, inputs.values()))
    first = expected[0] if isinstance(expected, tuple) else expected
    return open_graph(graph, tensors).run(None, inputs)[0], first.numpy()


def _require_same(ours: np.ndarray, theirs: np.ndarray) -> None:
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE):
        raise ArithmeticError("its graph answers otherwise than torch does")


def _noise(shape: Sequence[int]) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
