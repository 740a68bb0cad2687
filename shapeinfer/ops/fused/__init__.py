"""Ops that onnxruntime's optimizers and model builders make of several others."""
