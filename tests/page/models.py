"""Small models for the page's tests."""

import onnx.parser

from benchmarks import graphs


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')


def layered(layers=8):
    """Named as PyTorch names a model's nodes. Each layer reads one mask and a cache of its own."""
    g = graphs.Builder()
    x, mask = g.input("x", ["batch", "seq", 8]), g.input("mask", ["batch", "seq", 1])
    for layer in range(layers):
        first = len(g.graph.node)
        cache = g.input(f"cache.{layer}", ["batch", 1, 8])
        mixed = g("Add", g("Mul", g("MatMul", x, g.weight(8, 8)), mask), cache)
        inner = len(g.graph.node)
        x = g("Tanh", g("Relu", g("Reshape", mixed, g("Shape", x))))
        for index, node in enumerate(g.graph.node[first:], first):
            module = "attn" if index < inner else "mlp"
            node.name = f"/model/layers.{layer}/{module}/{node.op_type}"
    return g.model(x)


BRANCHES = """
branches (float[n, 4] x, bool flag) => (y) {
  [choice] y = If (flag) <
    then_branch = twice () => (t) { [join] t = Concat <axis = 0> (x, x) },
    else_branch = thrice () => (t) { [join] t = Concat <axis = 0> (x, x, x) }
  >
}
"""


def recorded(scopes):
    """As PyTorch's newer exporter writes it: plain names, and each node's modules as metadata."""
    g = graphs.Builder()
    x = g.input("x", ["batch", 8])
    for number, around in enumerate(scopes):
        x = g("MatMul", x, g.weight(8, 8))
        node = g.graph.node[-1]
        node.name = f"node_linear_{number}"
        value = repr(["", *around, f"linear_{number}"])
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=value)
    return g.model(x)
