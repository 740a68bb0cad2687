"""ONNX: read a model, map each node to an op, and write the facts back."""
