"""Stand-ins for the shape inference of onnx, onnx_ir and onnxruntime."""
