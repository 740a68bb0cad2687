import numpy as np
import pytest

import shapeinfer
from shapeinfer.errors import ModelError
from tests.oracle import shape
from tests.tf.build import BOOL, FLOAT, Nodes


def assert_runs_as_inferred(g, expected):
    """`expected` gives the output `y` for the input `x`, a vector."""
    result = shapeinfer.infer_shapes(g.proto, inputs={"x": ["n"]})
    assert result.status == "resolved"
    for n in range(1, 7):
        x = np.arange(n, dtype=np.float32)
        assert result["y"].shape[0].evaluate({"n": n}) == len(expected(x))
        for runnable in (g.proto, result.lower()):
            assert shapeinfer.run(runnable, {"x": x})["y:0"].tolist() == expected(x).tolist()


def is_long(g):
    return g.add("long", "Greater", g.add("n", "Size", g.input("x", [None])), g.const("three", 3))


def doubled_if_long(x):
    return np.tile(x, 2) if len(x) > 3 else x


def test_switch_and_merge():
    g = Nodes()
    g.add("pivot", "Switch", is_long(g), "long")
    g.add("yes", "Identity", "pivot:1")
    g.add("routed", "Switch", "x", "long")
    g.add("doubled", "Tile", "routed:1", g.const("two", [2], "^yes"))
    g.add("y", "Merge", "doubled", "routed:0")
    assert_runs_as_inferred(g, doubled_if_long)
    assert shapeinfer.run(g.proto, {"x": np.ones(2, np.float32)})["y:1"] == 1


@pytest.mark.parametrize(("dims", "written"), [([2], ("", -1)), (["n"], ("n", -1))])
def test_a_dead_branch_learns_no_size_that_it_would_reject(tmp_path, dims, written):
    """On import, TensorFlow checks the shapes of both branches."""
    g = Nodes()
    g.add("routed", "Switch", "x", g.add("test", "Identity", is_long(g)))
    g.add("yes", "Identity", g.add("pivot", "Switch", "test", "test") + ":1")
    g.add("rows", "Reshape", "routed:1", g.const("target", [-1, 3], "^yes"))
    g.add("flat", "Reshape", "rows", g.const("line", [-1], "^yes"))
    g.add("y", "Merge", "flat", "routed:0")
    shapeinfer.infer_shapes(g.proto, inputs={"x": dims}).save(tmp_path / "out.pb")
    nodes = type(g.proto).FromString((tmp_path / "out.pb").read_bytes()).node
    (x,) = (node for node in nodes if node.name == "x")
    assert [(dim.name, dim.size) for dim in x.attr["shape"].shape.dim] == [written]


def test_if():
    g = Nodes()
    then = g.function("then", ["v"], ["doubled:output:0"])
    then.add("dead", "Reshape", "v", "two:output:0")
    then.const("two", [2])
    then.add("doubled", "Tile", "v", "two:output:0")
    g.function("else", ["v"], ["v"])
    g.add("y", "StatelessIf", is_long(g), "x", then_branch="then", else_branch="else")
    assert_runs_as_inferred(g, doubled_if_long)


def test_frame():
    g = Nodes()
    starts = {"i": g.const("zero", 0), "rows": g.input("x", [None])}
    for name, start in starts.items():
        g.add(f"{name}/enter", "Enter", start, frame_name="loop")
        g.add(name, "Merge", f"{name}/enter", f"{name}/next")
        g.add(f"{name}/switch", "Switch", name, "go")
    g.add("limit", "Enter", g.add("n", "Size", "x"), frame_name="loop", is_constant=True)
    g.add("row", "Enter", "x", frame_name="loop", is_constant=True)
    g.add("go", "LoopCond", g.add("below", "Less", "i", "limit"))
    g.add("pivot", "Identity", "i/switch:1")
    g.add("i/next", "NextIteration", g.add("more", "AddV2", "pivot", g.const("one", 1, "^pivot")))
    g.add("longer", "ConcatV2", "rows/switch:1", "row", g.const("axis", 0, "^pivot"))
    g.add("rows/next", "NextIteration", "longer")
    g.add("y", "Exit", "rows/switch")
    assert_runs_as_inferred(g, lambda x: np.tile(x, len(x) + 1))


def test_while_with_lists():
    g = Nodes()
    names = ["i", "n", "source", "target"]
    g.function("cond", names, ["below:z:0"]).add("below", "Less", "i", "n")
    body = g.function("body", names, ["more:z:0", "n", "source", "set:output_handle:0"])
    body.const("one", 1), body.const("any", -1)
    body.add("more", "AddV2", "i", "one:output:0")
    body.add("get", "TensorListGetItem", "source", "i", "any:output:0", element_dtype=FLOAT)
    body.add("negated", "Neg", "get:item:0")
    body.add("set", "TensorListSetItem", "target", "i", "negated:y:0")
    g.add("source", "TensorListFromTensor", g.input("x", [None]), g.const("any", -1))
    g.add("target", "TensorListReserve", "any", g.add("n", "Size", "x"), element_dtype=FLOAT)
    g.add("loop", "While", g.const("i", 0), *names[1:], cond="cond", body="body")
    g.add("y", "TensorListStack", "loop:3", "any", element_dtype=FLOAT)
    assert_runs_as_inferred(g, np.negative)


def test_what_a_branch_requires_does_not_leak():
    g = Nodes()
    g.add("routed", "Switch", g.input("x", [None]), g.input("test", [], BOOL))
    g.add("y", "Merge", "routed", g.add("fixed", "Reshape", "routed:1", g.const("four", [4])))
    result = shapeinfer.infer_shapes(g.proto, inputs={"x": ["n"]})
    assert shape(result, "x:0") == ["n"]
    assert not result.requires


def test_merge_of_unrelated_branches_is_unresolved():
    g = Nodes()
    g.add("a", "Switch", g.input("x", [2]), g.input("p", [], BOOL))
    g.add("b", "Switch", g.input("z", [3]), g.input("q", [], BOOL))
    g.add("y", "Merge", "a:1", "b:1")
    result = shapeinfer.infer_shapes(g.proto)
    assert (result.status, result["y"].shape) == ("unresolved", None)


@pytest.mark.parametrize(
    ("callee", "result", "message"),
    [
        ("f", "v", "calls itself"),
        ("absent", "v", "not in the file"),
        ("g", "top:rank:0", "no tensor"),
    ],
)
def test_malformed_function(callee, result, message):
    g = Nodes()
    body = g.function("f", ["v"], [result])
    body.proto.control_ret["effect"] = body.add("inner", "PartitionedCall", "v", f=callee)
    body.add("top", "TopK", "v", k=1)
    g.function("g", ["v"], ["v"])
    g.add("y", "PartitionedCall", g.input("x", [2]), f="f")
    with pytest.raises(ModelError, match=message):
        shapeinfer.infer_shapes(g.proto)


def test_the_stored_shape_of_a_handle_is_not_stale():
    """TensorFlow stores the shape of the scalar that refers to a list."""
    g = Nodes()
    inputs = g.input("x", [None]), g.const("element", [])
    g.add("list", "TensorListFromTensor", *inputs, element_dtype=FLOAT, _output_shapes=[[]])
    assert not shapeinfer.infer_shapes(g.proto).stale


@pytest.mark.parametrize(
    ("stated", "allow_empty", "is_risk"),
    [([-1], ["n"], True), ([-1], [], False), ([3], ["n"], False)],
)
def test_an_empty_list_stacks_only_with_a_stated_shape(stated, allow_empty, is_risk):
    g = Nodes()
    g.add("list", "TensorListFromTensor", g.input("x", [None, 3]), g.const("stated", stated))
    g.add("y", "TensorListStack", "list", "stated", element_dtype=FLOAT)
    result = shapeinfer.infer_shapes(g.proto, inputs={"x": ["n", 3]}, allow_empty=allow_empty)
    assert [risk.nodes for risk in result.risks] == [["y"]] * is_risk
