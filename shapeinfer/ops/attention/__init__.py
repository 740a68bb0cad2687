"""Attention in the forms of ONNX and of onnxruntime, and what gives tokens their positions."""
