"""One node of onnxruntime's own domain, on symbolic inputs, beside onnxruntime itself."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import shapeinfer
from tests.comparing import assert_same
from tests.ops.models import node_model
from tests.oracle import assert_facts_hold, run_all

SIZES = ({"b": 2, "s": 5, "t": 7, "p": 3}, {"b": 3, "s": 1, "t": 2, "p": 11})


class Fed(NamedTuple):
    """An input of these dims, which are formulas without spaces. `fill` takes the sizes."""

    dims: str
    dtype: str = "float32"
    fill: Any = None

    def labels(self):
        return [int(dim) if dim.isdigit() else dim for dim in self.dims.split()]

    def at(self, sizes, random):
        shape = [eval(str(label), dict(sizes)) for label in self.labels()]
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
        inputs = [(x.dtype, x.labels()) if isinstance(x, Fed) else x for x in self.inputs]
        return node_model(self.op, inputs, self.outputs, self.attributes, self.opset, self.domain)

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
            assert_same(self.ours(sizes), self.theirs(sizes), self.tolerance)
            used = {name: sizes[name] for name in self.result.symbols if name in sizes}
            assert not self.infer(sizes=used).conflicts
