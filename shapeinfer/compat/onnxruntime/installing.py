"""Make onnxruntime's own tools call the stand-ins."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shapeinfer.compat.onnxruntime.helper import SymbolicShapeInferenceHelper
from shapeinfer.compat.onnxruntime.inference import SymbolicShapeInference

# The optimiser extends `sys.path` as it loads, and then imports its modules by their bare names.
# So each class exists twice, and the order matters.
_HOMES = {
    "onnxruntime.tools.symbolic_shape_infer": SymbolicShapeInference,
    "onnxruntime.transformers.shape_infer_helper": SymbolicShapeInferenceHelper,
    "symbolic_shape_infer": SymbolicShapeInference,
    "shape_infer_helper": SymbolicShapeInferenceHelper,
}


@contextmanager
def installed() -> Iterator[None]:
    """Within this, onnxruntime's quantiser and optimiser infer with shapeinfer, in all threads."""
    homes = {name: importlib.import_module(name) for name in _HOMES}
    first_homes = {ours: homes[name] for name, ours in reversed(_HOMES.items())}
    usual = {ours.__name__: getattr(home, ours.__name__) for ours, home in first_homes.items()}
    before = {(id(names), ours.__name__): names[ours.__name__] for names, ours in _bindings()}
    try:
        for names, ours in _bindings():
            names[ours.__name__] = ours
        yield
    finally:
        for names, ours in _bindings():  # now with the modules that were imported meanwhile
            name = ours.__name__
            names[name] = before.get((id(names), name), usual[name])


def _bindings() -> Iterator[tuple[dict[str, object], type]]:
    """The globals of each of onnxruntime's modules that holds a class, with its stand-in."""
    folder = os.path.join(sys.modules["onnxruntime"].__path__[0], "")
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        for ours in (SymbolicShapeInference, SymbolicShapeInferenceHelper):
            if ours.__name__ in names and str(names.get("__file__")).startswith(folder):
                yield names, ours
