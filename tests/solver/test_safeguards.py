"""Each of these fails if one safeguard of the solver is taken away."""

import ast
from pathlib import Path

import pytest
from onnx import TensorProto, helper

import shapeinfer
from shapeinfer import limits, ops
from tests.ops.models import graph
from tests.oracle import check, shape

FLAT = "int64[1] flat = {-1}, int64[1] front = {0}, int64[1] ten = {10}"


def test_a_query_that_z3_gives_up_on_proves_nothing(monkeypatch):
    """The two differ only at sizes that no trial reaches."""
    monkeypatch.setattr(limits, "Z3_QUERY", 1)
    body = """ab = Concat<axis=0>(x, y) n = Shape(z) far = Mul(n, factor) end = Add(far, offset)
        cut = Slice(ab, front, end)"""
    stored = FLAT + ", int64[1] factor = {2}, int64[1] offset = {0}"
    proto = graph("float[a] x, float[b] y, float[c] z", body, stored)
    rare = "a <= c or a == 3 * c + 70001"
    check(proto, {"a": 70004, "b": 1, "c": 1}, assume=[rare, "b <= c"])


def test_no_size_is_solved_for_by_dividing_by_what_may_be_0():
    """With `n` and `m` at 0 any width will do, so it is not `m // n`."""
    body = """row = example.Mystery(y) grid = Mul(x, row) all = Reshape(grid, flat)
        dot = MatMul(all, y)"""
    proto = graph("float[n, 1] x, float[m] y", body, FLAT)
    proto.opset_import.add(domain="example", version=1)
    proto.graph.value_info.append(helper.make_tensor_value_info("row", TensorProto.FLOAT, [None]))
    del proto.graph.output[0]
    assert shape(shapeinfer.infer_shapes(proto), "row") == ["m // n"]
    assert shape(shapeinfer.infer_shapes(proto, allow_empty=["n", "m"]), "row") == [None]


def test_equal_facts_do_not_share_a_count_that_data_decides():
    result = check(graph("float[n] x, float[n] y", "p = NonZero(x) q = NonZero(y)"), {"n": 4})
    assert shape(result, "p") != shape(result, "q")


def test_equal_facts_do_not_share_a_check_of_the_elements():
    body = "rows = ConstantOfShape(ten) p = Gather(rows, x) q = Gather(rows, y)"
    proto = graph("int64[n] x, int64[n] y", body, FLAT)
    said = [risk.message for risk in shapeinfer.infer_shapes(proto).risks]
    assert said == ["x must lie in -10..9", "y must lie in -10..9"]


def test_sums_cancel_in_the_size_that_a_reshape_leaves():
    body = """rows = Reshape(x, flat) width = Size(y) one = Unsqueeze(width, front)
        target = Concat<axis=0>(flat, one) z = Reshape(rows, target)"""
    inputs = 'float["a + b", "c + d"] x, float["a + b", "e + f"] y, float[a, b, c, d, e, f] names'
    sizes = {"a": 1, "b": 2, "c": 3, "d": 5, "e": 1, "f": 3}
    result = check(graph(inputs, body, FLAT), sizes)
    assert shape(result, "z")[0] == "(c + d) // (e + f)"


@pytest.mark.parametrize("inner", ["knowledge", "agenda", "shared", "known", "producer", "step"])
def test_rules_do_not_look_into_the_solver(inner):
    root = Path(ops.__file__).parent
    users = {
        str(path.relative_to(root))
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr == inner
        if inner != "step" or getattr(node.value, "id", "") == "s"
    }
    assert not users
