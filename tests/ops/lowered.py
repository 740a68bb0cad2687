"""Hold an op's facts, its kernel and its lowering to onnxruntime."""

from tests.ops.side_by_side import agree, assert_same, inputs_at
from tests.oracle import model, run_all


def one_node(node, inputs, opset, outputs="y", **constants):
    """A model of one node. Each constant is a list of int64, or its type and text."""
    stored = [
        f"int64[{len(value)}] {name} = {{{', '.join(map(str, value))}}}"
        if isinstance(value, list)
        else f"{value[0]} {name} = {{{value[1]}}}"
        for name, value in constants.items()
    ]
    initializers = f"<{', '.join(stored)}>" if stored else ""
    proto = model(f"g ({inputs}) => () {initializers} {{ {outputs} = {node} }}", opset)
    for name in outputs.split(", "):
        proto.graph.output.add(name=name)
    return proto


def all_agree(proto, *size_sets, feeds=None, **options):
    result = agree(proto, *size_sets, feeds=feeds, **options)
    typed = result.lower()
    assert not typed.unconfirmed
    for sizes in size_sets or [{}]:
        inputs = inputs_at(proto, sizes, feeds)
        expected = run_all(proto, inputs)
        for name, value in typed.run(inputs).items():
            assert_same(value, expected[name], 1e-5, name)
    return result
