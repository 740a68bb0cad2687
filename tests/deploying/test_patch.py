"""Patches, and the models that are written from them, held against onnxruntime."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from shapeinfer.dims import SymbolTable, choose, evaluate, maximum, minimum
from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.emitter import OpsetError
from shapeinfer.formats.onnx.patched import patched_model
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.graph import INT64, Declared
from shapeinfer.ops.arithmetic import Add
from shapeinfer.ops.pooling import GlobalAveragePool
from shapeinfer.ops.sources import Identity
from shapeinfer.rewrite import Formulas, Patch
from shapeinfer.solution import Solution

ort = pytest.importorskip("onnxruntime")


def read(text, opset=18):
    return read_model(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>{text}')
    )


def written(patch):
    patched = patch.apply()
    assert not Solution(patched).conflicts
    return patched_model(patched, patch.graph)


def run(model, **feeds):
    return ort.InferenceSession(model.SerializeToString()).run(None, feeds)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def symbols(names):
    table = SymbolTable()
    return [table.symbol(name, low=1) for name in names]


def test_an_empty_patch_copies_the_model():
    graph = read(
        """g (float[n] x, bool c) => (float[n] y) <float[1] w = {2}, float[n] h> {
        [scale] h = Mul(x, w)
        y = If(c)<then_branch = t() => (float[n] a) { a = Add(h, x) },
                  else_branch = e() => (float[n] b) { b = LeakyRelu<alpha=0.5>(h) }> }"""
    )
    assert onnx.printer.to_text(written(Patch(graph))) == onnx.printer.to_text(graph.source.model)


@pytest.mark.parametrize("opset", [7, 9, 10, 12, 13, 15, 21])
def test_formulas_are_computed_at_every_opset(opset):
    graph = read("g (float[a, b, c] x) => (int64[?] y) { y = Shape(x) }", opset)
    atoms = symbols("nhw")
    n, h, w = (symbol.dim for symbol in atoms)
    sizes = [n, -1, 7, (h - 1) // 2 + 1, n * h * w + 2 * n, h % 3, 5 - w, (h - 4) // 3, h // w]
    sizes += [minimum(h, w, 4), maximum(h - w, 0), (h + 1) * (w + 2), -h % 4, 3 - w // 2 % 3]
    sizes += [choose(h > w, n, 3), choose(h == 2, w, n)] * (opset >= 9)
    sizes += [(h - w) // 2] * (opset >= 10)
    patch = Patch(graph)
    patch.redirect("y", Formulas(patch, {"x": (n, 2 * h + 1, w + h)}).vector(sizes))
    model = written(patch)
    onnx.checker.check_model(model)
    for at in [(1, 1, 1), (2, 2, 7), (3, 9, 4), (2, 5, 5)]:
        x = counting(at[0], 2 * at[1] + 1, at[1] + at[2])
        assert run(model, x=x)[0].tolist() == [evaluate(s, dict(zip(atoms, at))) for s in sizes]


@pytest.mark.parametrize(("opset", "nodes"), [(11, ["Shape", "Slice"]), (15, ["Shape"])])
def test_a_run_of_dims_is_one_cut_of_the_shape(opset, nodes):
    patch = Patch(read("g (float[a, b, c] x) => (int64[?] y) { y = Shape(x) }", opset))
    dims = [symbol.dim for symbol in symbols("abc")]
    patch.redirect("y", Formulas(patch, {"x": dims}).vector(dims[1:]))
    model = written(patch)
    assert [node.op_type for node in model.graph.node] == nodes
    assert run(model, x=counting(2, 3, 4))[0].tolist() == [3, 4]


def test_a_size_that_no_input_tells_is_refused():
    patch = Patch(read("g (float[a] x) => (int64[?] y) { y = Shape(x) }"))
    a, b = (symbol.dim for symbol in symbols("ab"))
    with pytest.raises(ModelError, match="cannot be computed"):
        Formulas(patch, {"x": [a * b]}).vector([a])


@pytest.mark.parametrize("opset", [9, 11])
def test_an_attribute_of_an_old_opset_becomes_a_formula_or_is_refused(opset):
    graph = read(
        "g (float[n] x) => (float[?] a, float[?] b) { a, b = Split<split=[1, 3]>(x) }", opset
    )
    (n,) = (symbol.dim for symbol in symbols("n"))
    patch = Patch(graph)
    patch.replace(graph.nodes[0], inputs=["x", Formulas(patch, {"x": [n]}).vector([1, n - 1])])
    if opset == 9:
        with pytest.raises(OpsetError, match="needs opset 10"):
            written(patch)
    else:
        assert [y.tolist() for y in run(written(patch), x=counting(3))] == [[0], [1, 2]]


def test_ops_attributes_and_types_change():
    graph = read(
        """g (float[1, 1, 2, 2] x) => (float[1, 1, 1, 1] y) <float[1, 1, 2, 2] t> {
        t = Transpose<perm=[0, 1, 3, 2]>(x)  [pool] y = AveragePool<kernel_shape=[2, 2]>(t) }"""
    )
    patch, (turn, pool) = Patch(graph), graph.nodes
    patch.replace(turn, replace(turn.op, perm=(1, 0, 2, 3)))
    patch.replace(pool, GlobalAveragePool())
    patch.forget_sizes()
    patch.declare("x", replace(graph.inputs["x"], shape=("n", 1, "h", "w")))
    model, x = written(patch), counting(2, 1, 3, 5)
    assert model.graph.node[1].name == "pool"
    assert run(model, x=x)[0].tolist() == [[[[7]], [[22]]]]


def test_a_body_reads_a_new_outer_tensor_though_it_hides_the_name():
    graph = read(
        """g (float[n] x, int64 k) => (int64[?] y) {
        y = Loop(k, "")<body = b(int64 x, bool c) => (bool d, int64 v) {
            d = Identity(c)  v = Identity(x) }> }"""
    )
    (n,) = (symbol.dim for symbol in symbols("n"))
    patch, (loop,) = Patch(graph), graph.nodes
    body, last = patch.inside(loop, loop.op.body), loop.op.body.nodes[1]
    body.remove(last)
    body.add(Add(), ["x", Formulas(patch, {"x": [n]}).vector([10 * n])], "v")
    assert run(written(patch), x=counting(3), k=np.array(2))[0].tolist() == [[30], [31]]


def test_outputs_keep_their_names_and_each_has_a_node():
    graph = read(
        """g (int64[1] x, int64[1] k) => (int64[1] a, int64[1] b, int64[1] c, int64[1] d) {
        t = Neg(x)  a = Identity(t)  b = Identity(t)  c = Identity(x)  d = Abs(k) }"""
    )
    patch = Patch(graph)
    for node in graph.nodes:
        if isinstance(node.op, Identity):
            patch.redirect(node.outputs[0], node.inputs[0])
    patch.store("k", np.array([-4]))
    patch.remove(graph.nodes[-1])
    patch.store("d", np.array([4]))
    model = written(patch)
    assert [port.name for port in (*model.graph.input, *model.graph.output)] == list("xabcd")
    assert [y.item() for y in run(model, x=np.array([3]))] == [-3, -3, 3, 4]
    assert len(model.graph.node) == 4
    assert graph.inputs["k"] == Declared(INT64, (1,))
