"""One node of onnxruntime's own domain, on symbolic inputs, beside onnxruntime itself."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import shapeinfer
from tests.oracle import assert_facts_hold, run_all

SIZES = ({"b": 2, "s": 5, "t": 7, "p": 3}, {"b": 3, "s": 1, "t": 2, "p": 11})


class Fed(NamedTuple):
    """An input of these dims, which are sums of products. `fill` takes the sizes."""

    dims: str
    dtype: str = "float32"
    fill: Any = None

    def labels(self):
        return [int(dim) if dim.isdigit() else dim for dim in self.dims.split()]

    def at(self, sizes, random):
        shape = [
            sum(
                math.prod(sizes.get(f, f.isdigit() and int(f)) for f in term.split("*"))
                for term in d
            )
            for d in (dim.split("+") for dim in self.dims.split())
        ]
        if self.fill is not None:
            values = np.broadcast_to(
                self.fill(**sizes) if callable(self.fill) else self.fill, shape
            )
        elif self.dtype == "bool":
            values = random.random(shape) < 0.5
        elif np.dtype(self.dtype).kind in "iu":
            values = random.integers(0, 256, shape)
        else:
            values = random.normal(0, 0.5, shape)
        return np.array(values).astype(self.dtype)


def ints(dims, fill, dtype="int32"):
    return Fed(dims, dtype, fill)


def stored(dims, dtype="float32", fill=None):
    """A seeded constant."""
    return Fed(dims, dtype, fill).at({}, np.random.default_rng(len(dims)))


class Node:
    """Inputs are dims of float32, a `Fed`, an array for a constant, or None.

    `outputs` is a count, or a flag for each. `tolerance` is for the kernel's values.
    """

    def __init__(self, op, inputs, outputs=1, sizes=SIZES, tolerance=1e-4, **attributes):
        self.op, self.sizes, self.tolerance = op, sizes, tolerance
        self.inputs = [Fed(given) if isinstance(given, str) else given for given in inputs]
        self.outputs = [1] * outputs if isinstance(outputs, int) else outputs
        self.attributes, self.domain, self.opset = attributes, "com.microsoft", 16

    def standard(self, opset=16):
        """This node in the default domain."""
        self.domain, self.opset = "", opset
        return self

    def __str__(self):
        return self.op

    @cached_property
    def model(self):
        names = ["" if given is None else f"x{i}" for i, given in enumerate(self.inputs)]
        outputs = [f"y{i}" if wanted else "" for i, wanted in enumerate(self.outputs)]
        node = helper.make_node(self.op, names, outputs, domain=self.domain, **self.attributes)
        ports = [onnx.ValueInfoProto(name=name) for name in outputs if name]
        graph = helper.make_graph([node], self.op, [], ports)
        for name, given in zip(names, self.inputs):
            if isinstance(given, Fed):
                code = helper.np_dtype_to_tensor_dtype(np.dtype(given.dtype))
                graph.input.append(helper.make_tensor_value_info(name, code, given.labels()))
            elif given is not None:
                graph.initializer.append(numpy_helper.from_array(np.asarray(given), name))
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def feeds(self, sizes):
        random = np.random.default_rng(0)
        fed = [(i, given) for i, given in enumerate(self.inputs) if isinstance(given, Fed)]
        return {f"x{i}": given.at(sizes, random) for i, given in fed}

    def infer(self, **options):
        return shapeinfer.infer_shapes(self.model, **options)

    @cached_property
    def result(self):
        return self.infer()

    def ours(self, sizes=SIZES[0]):
        """The kernel's outputs, which the facts must describe."""
        result, outputs = self.result, shapeinfer.run(self.model, self.feeds(sizes))
        assert not result.conflicts, result.conflicts
        assert_facts_hold(result, sizes, outputs)
        return list(outputs.values())

    def theirs(self, sizes=SIZES[0]):
        return list(run_all(self.model, self.feeds(sizes)).values())

    def check(self):
        """Facts and values are onnxruntime's, and its sizes are not refused."""
        for sizes in self.sizes:
            assert_close(self.ours(sizes), self.theirs(sizes), self.tolerance)
            used = {name: sizes[name] for name in self.result.symbols if name in sizes}
            assert not self.infer(sizes=used).conflicts


def assert_close(ours, theirs, tolerance=1e-4):
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine.dtype, mine.shape) == (other.dtype, other.shape)
        if mine.dtype.hasobject:
            assert mine.tolist() == other.tolist()
        else:
            np.testing.assert_allclose(mine.astype(float), other.astype(float), 1e-4, tolerance)
