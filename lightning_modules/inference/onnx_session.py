"""The one place that imports ONNX Runtime."""

import os
from typing import Any

# Its Linux wheels send telemetry by default, and its Python switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(graph: bytes, weights: dict[str, Any] | None = None) -> Any:
    """On one thread: callers spread images over the cores, so answers do not depend on those.

    `weights` are the arrays that the graph declares as external data.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in (weights or {}).values()]
    if weights:
        options.add_external_initializers(list(weights), values)  # the session copies them
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
