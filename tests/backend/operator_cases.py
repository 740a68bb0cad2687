"""The onnx package's own operator tests, run through `shapeinfer.run`."""

import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import shapeinfer


def all_cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def failure(case):
    """Why the kernels do not give the case's expected values, or None if they do."""
    graph = case.model.graph
    for given, expected in case.data_sets:
        feeds = {info.name: _value(value) for info, value in zip(graph.input, given)}
        try:
            outputs = shapeinfer.run(case.model, feeds)
        except shapeinfer.ShapeInferError as error:
            return str(error)
        for info, value in zip(graph.output, expected):
            if difference := _difference(outputs[info.name], _value(value), case):
                return f"{info.name}: {difference}"
    return None


def _value(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, list):
        return list(map(_value, value))
    if value is None:
        return None
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


def _difference(ours, expected, case):
    if type(ours) is not type(expected):
        return f"a {type(ours).__name__} for a {type(expected).__name__}"
    if expected is None:
        return None
    if isinstance(expected, list):
        if len(ours) != len(expected):
            return f"{len(ours)} items for {len(expected)}"
        return next(filter(None, (_difference(*pair, case) for pair in zip(ours, expected))), None)
    if (ours.dtype, ours.shape) != (expected.dtype, expected.shape):
        return f"{ours.dtype}{ours.shape} for {expected.dtype}{expected.shape}"
    if expected.dtype.kind in "iubO":
        return None if np.array_equal(ours, expected) else "other values"
    # The onnx package's runner allows bfloat16 two units in the last place too.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    close = np.allclose(ours.astype(wide), expected.astype(wide), rtol, case.atol, equal_nan=True)
    return None if close else "other values"
