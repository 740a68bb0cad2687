"""The fused and quantized ops that onnxruntime's optimizers and model builders emit."""
