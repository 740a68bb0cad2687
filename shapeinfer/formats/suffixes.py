"""The suffixes of files that hold text. Each format is the one that `onnx.load` expects."""

ONNX_TEXT = (".onnxtxt", ".onnxtext")
TEXT_PROTO = (".pbtxt", ".textproto", ".txtpb", ".prototxt", ".txt")
JSON = (".json", ".onnxjson")
TEXT = ONNX_TEXT + TEXT_PROTO + JSON
