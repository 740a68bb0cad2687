"""Small graphs as an export at some sizes has them. The export at other sizes is the truth."""

import re

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.errors import BakedSizeError
from tests.deploying.running import outputs_of
from tests.freeing.round_trip import is_close
from tests.oracle import model


class Source:
    """A graph in ONNX text, in which `$(formula)` is a number that the export bakes in.

    A constant is an array, a tuple for seeded weights of that shape, or a function of the sizes.
    """

    def __init__(self, ports, nodes, opset=18, **constants):
        self.ports, self.nodes, self.opset, self.constants = ports, nodes, opset, constants

    def at(self, **sizes):
        def number(match):
            return str(eval(match[1], {}, sizes))

        ports = re.sub(r"\b([a-z]+)(?=[\w, ]*\])", number, self.ports)
        nodes = re.sub(r"\$\(((?:[^()]|\([^()]*\))*)\)", number, self.nodes)
        vectors = {}

        def vector(match):
            vectors[name := f"v{len(vectors)}"] = np.array(eval(match[0]), np.int64)
            return name

        nodes = re.sub(r"(?<=, )\[[-\d, ]*\](?=[,)])", vector, nodes)
        proto = model(f"g ({ports}) => (y) {{ {nodes} }}", self.opset)
        for name, value in (self.constants | vectors).items():
            value = value(**sizes) if callable(value) else value
            value = weights(*value) if isinstance(value, tuple) else np.asarray(value)
            proto.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        return shapeinfer.infer_shapes(proto).to_onnx()

    def inputs(self, kept):
        pairs = re.findall(r"\[(.*?)\] (\w+)", self.ports)
        return {name: [kept.get(d, d) for d in dims.split(", ")] for dims, name in pairs}

    def freed(self, old, new, **options):
        """The sizes in `new` are freed."""
        kept = {name: size for name, size in old.items() if name not in new}
        return shapeinfer.make_dynamic(self.at(**old), self.inputs(kept), **options)

    def check(self, old, **new):
        freed = self.freed(old, new)
        onnx.checker.check_model(freed.model)
        assert freed.model.opset_import[0].version == self.opset
        for sizes in (old, old | new):
            export = self.at(**sizes)
            feeds = feeds_of(export)
            found, expected = outputs_of(freed.model, feeds)["y"], outputs_of(export, feeds)["y"]
            assert is_close(found, expected), onnx.printer.to_text(freed.model)
        return freed

    def refusal(self, old, *names):
        with pytest.raises(BakedSizeError) as raised:
            self.freed(old, names)
        return raised.value


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.5, shape).astype(np.float32)


def feeds_of(proto):
    feeds, random = {}, np.random.default_rng(0)
    for port in proto.graph.input:
        kind = port.type.tensor_type
        shape = [dim.dim_value for dim in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        numbers = random.normal(size=shape) if dtype.kind == "f" else random.integers(4, size=shape)
        feeds[port.name] = np.asarray(numbers).astype(dtype)
    return feeds


def doubted(freed):
    return {name for doubt in freed.doubts for name in doubt.names}
