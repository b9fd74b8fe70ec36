"""The trained network as one small ONNX graph."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from experiments.pretraining.finder_network import FinderNetwork
from lightning_modules.finder import cells

_CREDIT = "Trained on FracAtlas (Abedeen et al., Scientific Data 10:521, 2023; CC BY 4.0)."


def to_graph(network: FinderNetwork) -> bytes:
    """Weights are stored as float16, and cast back on loading. It takes any image size."""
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
    model = onnx.load_from_string(file.getvalue())
    model.doc_string = _CREDIT
    for weights in model.graph.initializer:
        name, stored = weights.name, f"{weights.name}.float16"
        halved = numpy_helper.to_array(weights).astype(np.float16)
        weights.CopyFrom(numpy_helper.from_array(halved, stored))
        cast = helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
        model.graph.node.insert(0, cast)
    return model.SerializeToString()
