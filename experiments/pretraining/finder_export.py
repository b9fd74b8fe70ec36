"""The trained network as one small ONNX graph, with an 8-bit copy that is twice as fast."""

import io
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.compose import add_prefix_graph

from experiments.pretraining.finder_network import FinderNetwork
from experiments.pretraining.finder_windows import Windows
from lightning_modules.finder import cells

_CREDIT = "Trained on FracAtlas (Abedeen et al., Scientific Data 10:521, 2023; CC BY 4.0)."
_CALIBRATION_WINDOWS = 200


def to_graph(network: FinderNetwork, windows: Windows) -> bytes:
    """From `grey` of any size to `cells`. Where the input `rough` is true, the copy runs."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # Unlike its successor, this exporter records no paths and no stack traces.
        torch.onnx.export(
            network,
            (torch.zeros(1, 1, cells.WINDOW, cells.WINDOW),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=["grey"],
            output_names=["cells"],
            dynamic_axes={"grey": {2: "height", 3: "width"}, "cells": {1: "rows", 2: "columns"}},
        )
    return _with_rough_copy(onnx.load_from_string(file.getvalue()), windows)


def _with_rough_copy(exact: onnx.ModelProto, windows: Windows) -> bytes:
    rough = _quantized(exact, windows)
    _store_as_float16(exact.graph)
    choice = helper.make_node(
        "If",
        ["rough"],
        ["cells"],
        then_branch=_branch(rough.graph, "rough/"),
        else_branch=_branch(exact.graph, "exact/"),
    )
    switch = helper.make_tensor_value_info("rough", onnx.TensorProto.BOOL, [])
    graph = helper.make_graph([choice], "finder", [*exact.graph.input, switch], exact.graph.output)
    model = helper.make_model(
        graph, opset_imports=rough.opset_import, ir_version=exact.ir_version, doc_string=_CREDIT
    )
    return model.SerializeToString()


def _quantized(model: onnx.ModelProto, windows: Windows) -> onnx.ModelProto:
    from onnxruntime import quantization  # only after `onnx_session` has turned telemetry off

    rng = np.random.default_rng(0)
    greys = (windows.draw(cells.WINDOW, rng)[0] for _ in range(_CALIBRATION_WINDOWS))
    inputs = ({"grey": grey[None, None]} for grey in greys)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict | None:
            return next(inputs, None)

    head = [node.name for node in model.graph.node if node.op_type == "Conv"][-1]
    with TemporaryDirectory() as name:
        path = Path(name, "finder.onnx")
        onnx.save(model, path)
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        quantization.quantize_static(
            path,
            path,
            Reader(),
            quant_format=quantization.QuantFormat.QOperator,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # or sums overflow on a CPU without VNNI
            nodes_to_exclude=[head],  # in 8 bits, neighbouring cells would tie
        )
        return onnx.load(path)


def _store_as_float16(graph: onnx.GraphProto) -> None:
    """They are cast back on loading."""
    for weights in graph.initializer:
        name, stored = weights.name, f"{weights.name}.float16"
        halved = numpy_helper.to_array(weights).astype(np.float16)
        weights.CopyFrom(numpy_helper.from_array(halved, stored))
        graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))


def _branch(graph: onnx.GraphProto, prefix: str) -> onnx.GraphProto:
    """It has no input of its own, but reads `grey` from the graph around it."""
    branch = add_prefix_graph(graph, prefix, rename_inputs=False)
    branch.ClearField("input")
    branch.ClearField("value_info")
    return branch
