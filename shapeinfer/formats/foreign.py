"""Files that people take for models, known by their first bytes."""

from __future__ import annotations

import re

_EXPORT = "export it to ONNX first"
_IN_KERAS = 'load it in Keras, call `model.export("folder")`, and name that folder'
KERAS = f"it is a Keras model, which holds no graph; {_IN_KERAS}"
_KINDS = (
    (rb"\s*\Z", "the file is empty"),
    (
        rb"(\xef\xbb\xbf)?version https://git-lfs",
        "it is a Git LFS pointer, not the model; fetch that with `git lfs pull`",
    ),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|!--|\?xml)\b",
        "it is an HTML page, not the model; download the raw file",
    ),
    (rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights\.)", KERAS),
    (rb"(?s)PK\x03\x04.*(data\.pkl|/code/|/version)", f"it is a PyTorch file; {_EXPORT}"),
    (rb"\x80[\x02-\x05]", f"it is a pickle, such as a PyTorch checkpoint; {_EXPORT}"),
    (rb"PK\x03\x04", "it is a zip archive, such as a PyTorch or Keras file, and no graph"),
    (rb"\x1f\x8b", "it is compressed with gzip; unpack it first"),
    (rb"(?s).{4}\x00{4}\{", "it is a safetensors file, which holds weights and no graph"),
    (rb"(?s).{4}TFL3", "it is a TFLite model; name the graph that it was converted from"),
    (rb"(?s).{4}ORTM", "it is in onnxruntime's .ort format; name the .onnx that it was made from"),
    (rb"\x89HDF", f"it is an HDF5 file, such as a Keras model; {_IN_KERAS}"),
    (rb"GGUF", "it is a GGUF file, which holds weights and no graph"),
    (rb"\x93NUMPY", "it is a numpy array"),
)


def recognize(data: bytes) -> str | None:
    """What the file is and what to do about it, if it is known to be no model."""
    head = data[:512] if data[:512].strip() else data
    return next((what for pattern, what in _KINDS if re.match(pattern, head)), None)


def colour_advice(text: bytes) -> str:
    """For a text that could not be read: output saved from a terminal keeps its colour codes."""
    if not (code := re.search(rb"\x1b\[[0-9;]*m", text)):
        return ""
    line = text.count(b"\n", 0, code.start()) + 1
    return f"; line {line} holds a terminal's colour code: save the text without colours"
