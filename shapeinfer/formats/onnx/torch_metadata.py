"""What PyTorch's exporter stores with a node: the line of Python and the module that made it."""

from __future__ import annotations

import re
from itertools import pairwise

from onnx import NodeProto

from shapeinfer.formats.onnx.tensors import text_of

_LONGEST_CODE = 160
_FRAME = re.compile(r'\s*File "(?P<file>.+)", line (?P<line>\d+)')
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/([^/]+)")
# Outside site-packages, a folder named `torch` may be the user's own.
_IN_TORCH = re.compile(
    r"(?:^|/)torch/(?:_(?!_)|(?:functional|overrides)\.py"
    r"|(?:amp|ao|autograd|distributions|export|fx|jit|nn|onnx|utils)/)"
    r"|^<eval_with_key>"
)


def source_line(node: NodeProto) -> str:
    """The innermost frame outside torch, as `file.py:12  code`, or "" if there is none."""
    trace = _stored(node, "stack_trace")
    lines = [line for line in trace.splitlines() if line.strip()]
    for line, below in reversed(list(zip(lines, [*lines[1:], ""]))):
        if (frame := _FRAME.match(line)) and not _is_torch(
            file := frame["file"].replace("\\", "/")
        ):
            code = "" if _FRAME.match(below) else below.strip()
            if len(code) > _LONGEST_CODE:
                code = f"{code[:_LONGEST_CODE]}..."
            return f"{file.rpartition('/')[2]}:{frame['line']}  {code}".rstrip()
    return ""


def module(node: NodeProto) -> tuple[str, ...] | None:
    """From `['', 'layers.0', 'layers.0.mlp', 'relu']`, in which the last is the node itself."""
    scopes = re.findall(r"'([^']*)'", _stored(node, "name_scopes"))[:-1]
    names = (inner.removeprefix(f"{outer}.") for outer, inner in pairwise(["", *scopes]))
    return tuple(filter(None, names)) if scopes else None


def _stored(node: NodeProto, key: str) -> str:
    entries = (entry for entry in node.metadata_props if entry.key == f"pkg.torch.onnx.{key}")
    return next((text_of(entry.value) for entry in entries), "")


def _is_torch(file: str) -> bool:
    package = _INSTALLED.match(file)
    return package[1] == "torch" if package else bool(_IN_TORCH.search(file))
