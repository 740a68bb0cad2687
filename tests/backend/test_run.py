import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.errors import KernelError, OptionError
from shapeinfer.ops.slicing import Concat
from tests.oracle import model, run_all

X = np.arange(6, dtype=np.float32).reshape(2, 3)
DOUBLE = model("g (float[n, 3] x) => (y) { y = Add(x, x) }")


def test_a_path_a_proto_and_a_lowered_graph_run_alike(tmp_path):
    onnx.save(DOUBLE, tmp_path / "m.onnx")
    for given in (DOUBLE, tmp_path / "m.onnx", shapeinfer.infer_shapes(DOUBLE).lower()):
        outputs = shapeinfer.run(given, {"x": X})
        assert list(outputs) == ["y"]
        np.testing.assert_array_equal(outputs["y"], 2 * X, strict=True)


def test_a_node_stands_for_its_first_port():
    graph = shapeinfer.Graph()
    x = graph.input("x:0", "float32", [None, 3])
    graph.outputs = [graph.add(Concat(0), [x, x], "y:0")]
    outputs = shapeinfer.run(graph, {"x": X})
    assert list(outputs) == ["y:0"]
    assert outputs["y"].shape == (4, 3)
    with pytest.raises(OptionError, match="fed twice"):
        shapeinfer.run(graph, {"x": X, "x:0": X})


def test_control_flow_agrees_with_onnxruntime():
    proto = model("""g (float[n, 3] x, int64 trips) => (y, sums) {
        y, sums = Loop(trips, "", x) <body = b (int64 i, bool go, float[] s) => (more, next, sum) {
            more = Identity(go)
            one = Constant<value_int = 1>()
            late = Greater(i, one)
            next = If(late) <then_branch = t () => (a) { a = Concat<axis = 0>(s, x) },
                             else_branch = e () => (b) { b = Add(s, x) }>
            sum = ReduceSum<keepdims = 0>(next)
        }>
    }""")
    feeds = {"x": X, "trips": np.array(4)}
    ours, theirs = shapeinfer.run(proto, feeds), run_all(proto, feeds)
    for name in ("y", "sums"):
        np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_a_default_serves_unless_it_is_fed():
    proto = model("g (float[n, 3] x, float k) => (y) <float k = {2}> { y = Mul(x, k) }")
    np.testing.assert_array_equal(shapeinfer.run(proto, {"x": X})["y"], 2 * X)
    np.testing.assert_array_equal(shapeinfer.run(proto, {"x": X, "k": 5})["y"], 5 * X, strict=True)


def test_an_input_that_nothing_reads_needs_no_feed():
    proto = model("g (float[n, 3] x, int64 idle) => (y) { y = Neg(x) }")
    np.testing.assert_array_equal(shapeinfer.run(proto, {"x": X})["y"], -X)


def test_strings_and_sequences_are_fed_as_python_has_them():
    proto = model("g (seq(string[n]) xs) => (y) { y = ConcatFromSequence<axis = 0>(xs) }")
    y = shapeinfer.run(proto, {"xs": [["a"], np.array(["bc", "d"])]})["y"]
    assert (y.dtype, y.tolist()) == (object, ["a", "bc", "d"])


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "no feed for input 'x'"),
        ({"xx": X}, "no input named 'xx'; did you mean 'x'"),
        ({"x": X.astype(np.float64)}, "'x' is float32, and its feed is float64"),
        ({"x": X.T}, r"has shape \[n, 3\], and its feed has \[3, 2\]"),
        ({"x": X[0]}, r"its feed has \[3\]"),
        ({"x": [[1, 2, 3], [4]]}, "is no tensor"),
        ({"x": None}, "is no tensor"),
        ({"x": [["a", "b", "c"]]}, "its feed is string"),
        ([X], "must be a mapping"),
    ],
)
def test_bad_feeds_are_named(feeds, message):
    with pytest.raises(OptionError, match=message):
        shapeinfer.run(DOUBLE, feeds)


@pytest.mark.parametrize("value", [[0.5], [300]])
def test_python_numbers_are_not_cut_to_fit(value):
    with pytest.raises(OptionError, match="input 'x'"):
        shapeinfer.run(model("g (int8[1] x) => (y) { y = Neg(x) }"), {"x": value})


def test_a_missing_kernel_is_named():
    proto = model("g (float[n, 3] x) => (y) { [mine] y = acme.Frob(x) }", acme=1)
    with pytest.raises(KernelError, match=r"node mine \(acme.Frob\).* has no numpy kernel"):
        shapeinfer.run(proto, {"x": X})


def test_a_refusal_names_its_node():
    proto = model("g (float[n, m] x) => (y) { [square] y = MatMul(x, x) }")
    with pytest.raises(KernelError, match=r"node square \(MatMul\)"):
        shapeinfer.run(proto, {"x": X})
