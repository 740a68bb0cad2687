"""A fact that arrives after the nodes that need it gives the same result."""

import itertools
import random

import onnx
import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer.solver.inference import Inference
from tests.fuzz.cases import generate
from tests.solver.test_inference import meaning


def behind_unknown_ops(proto, names):
    """Only a stored type tells what comes out of each."""
    late = onnx.ModelProto.FromString(proto.SerializeToString())
    late.opset_import.add(domain="example", version=1)
    for port in late.graph.input:
        if port.name in names:
            late.graph.value_info.append(port)
            node = onnx.helper.make_node("Pre", [f"{port.name}_raw"], [port.name], domain="example")
            late.graph.node.insert(0, node)
            port.name += "_raw"
    return late


def meanings(seed, monkeypatch=None):
    """At some sizes, what is known without the delay and with it."""
    proto = generate(seed).model if seed else graphs.decoder(1)
    expected = shapeinfer.infer_shapes(proto)
    names = [port.name for port in proto.graph.input]
    delayed = random.Random(seed).sample(names, (len(names) + 1) // 2)
    if monkeypatch:
        monkeypatch.setattr(Inference, "of", Inference)
    result = shapeinfer.infer_shapes(behind_unknown_ops(proto, delayed))
    assert not result.conflicts
    inputs = [name for name, symbol in expected.symbols.items() if symbol.kind == "input"]
    for numbers in itertools.product((1, 2, 7, 200), repeat=len(inputs)):
        sizes = dict(zip(inputs, numbers))
        late = meaning(result, sizes)
        own = late and {at: size for at, size in late.items() if not at[0].endswith("_raw")}
        yield meaning(expected, sizes), own


@pytest.mark.parametrize("seed", range(25))
def test_delayed_inputs_change_no_size(seed):
    for early, late in meanings(seed):
        assert late == early


@pytest.mark.parametrize("seed", range(25))
def test_types_that_come_after_every_node_has_run_contradict_nothing(seed, monkeypatch):
    """That is how they come once a stored type is in doubt. Some sizes then stay open."""
    for early, late in meanings(seed, monkeypatch):
        assert early is None or all(early.get(at, size) == size for at, size in late.items())
