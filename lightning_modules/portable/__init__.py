"""The networks as ONNX graphs. Only `exporting` imports torch."""
