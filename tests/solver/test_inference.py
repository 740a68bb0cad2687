import gc
import itertools
import json
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer.dims import symbols_of
from shapeinfer.ops.axes import RemoveAxes
from shapeinfer.ops.linalg import MatMul
from shapeinfer.solver.inference import Inference
from tests.fuzz.cases import generate
from tests.oracle import check, model, shape
from tests.places import EXAMPLES


def test_facts_flow_backwards_to_an_input_of_unknown_rank():
    proto = model("""g (float[] x, float[4, 6] w) => (y) <int64[1] axes = {0}> {
        flat = Squeeze (x, axes)
        y = MatMul (flat, w)
    }""")
    assert shapeinfer.infer_shapes(proto, outputs={"y": [5, 6]})["x"].shape == (1, 5, 4)


def test_a_graph_built_in_python():
    graph = shapeinfer.Graph()
    flat = graph.add(RemoveAxes((0,)), [graph.input("x", "float32", [1, "n", None])])
    graph.outputs = [graph.add(MatMul(), [flat, np.ones((4, 6), np.float32)], "y")]
    result = shapeinfer.infer_shapes(graph)
    assert (shape(result, "x"), shape(result, "y")) == ([1, "n", 4], ["n", 6])
    assert shapeinfer.run(graph, {"x": np.ones((1, 2, 4), np.float32)})["y"].shape == (2, 6)


def test_an_output_length_gives_an_interval_of_input_lengths():
    result = shapeinfer.infer_shapes(
        EXAMPLES / "speech_encoder.onnxtxt", outputs={"features": [None, 49, 1]}
    )
    assert [str(entry) for entry in result.requires] == ["samples >= 15760", "samples <= 16079"]


def test_an_interval_of_one_size_fixes_the_dim():
    proto = model("g (float[n] x) => (y) { y = Concat <axis = 0> (x, x) }")
    assert shapeinfer.infer_shapes(proto, outputs={"y": [14]})["x"].shape == (7,)


def test_sympy_solves_a_square():
    proto = model("""g (float[n, n] x) => (y) <int64[1] all = {-1}> { y = Reshape (x, all) }""")
    assert shapeinfer.infer_shapes(proto, outputs={"y": [49]})["x"].shape == (7, 7)


def test_z3_proves_a_min_away_time_after_time():
    proto = model("""g (float[a] x, float[b] y, float[c] z) => (p, q) <int64[1] zero = {0}> {
        n = Shape (z)
        m = Shape (y)
        p = Slice (x, zero, n)
        xy = Concat <axis = 0> (x, y)
        zz = Concat <axis = 0> (z, z)
        k = Shape (zz)
        q = Slice (xy, zero, k)
    }""")
    result = shapeinfer.infer_shapes(proto, assume=["a <= b", "b <= c"])
    assert (shape(result, "p"), shape(result, "q")) == (["a"], ["a + b"])


@pytest.mark.parametrize("seed", range(40))
def test_the_order_in_which_ready_nodes_run_changes_no_result(seed):
    proto = generate(seed).model if seed else graphs.decoder(2)
    expected = shapeinfer.infer_shapes(proto)
    nodes = [node.SerializeToString() for node in proto.graph.node]
    random.Random(seed).shuffle(nodes)
    del proto.graph.node[:]
    proto.graph.node.extend(map(onnx.NodeProto.FromString, nodes))
    result = shapeinfer.infer_shapes(proto)
    assert result.status == expected.status
    inputs = [name for name, symbol in result.symbols.items() if symbol.kind == "input"]
    for numbers in itertools.product((1, 2, 7, 200), repeat=len(inputs)):
        sizes = dict(zip(inputs, numbers))
        assert result.conflicts or meaning(result, sizes) == meaning(expected, sizes)


def meaning(result, sizes):
    """Each dim that these sizes decide, or None where they are refused."""
    if not all(entry.test.evaluate(sizes) for entry in result.requires):
        return None
    return {
        (name, axis): dim if isinstance(dim, int) else dim.evaluate(sizes)
        for name, fact in result.tensors.items()
        for axis, dim in enumerate(fact.shape or ())
        if dim is not None and all(symbol.name in sizes for symbol in symbols_of(dim))
    }


@pytest.mark.parametrize("build", [graphs.unet, graphs.convolutions, graphs.slices])
def test_even_nodes_that_run_before_their_inputs_change_no_result(build, monkeypatch):
    def outcome(reorder):
        monkeypatch.setattr(Inference, "of", lambda *given: Inference(*given, reorder=reorder))
        result = shapeinfer.infer_shapes(build(3))
        return result.to_dict()["tensors"], sorted(map(str, result.requires))

    expected = outcome(None)
    for reorder in (list.reverse, *(random.Random(seed).shuffle for seed in range(4))):
        assert outcome(reorder) == expected


def test_threads_give_the_same_reports():
    models = [build() for build in graphs.EVERYDAY.values()] * 3

    def report(proto):
        return json.dumps(shapeinfer.infer_shapes(proto).to_dict())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(report, models)) == list(map(report, models))
    assert gc.isenabled()


def test_the_argument_is_left_unchanged():
    proto = graphs.decoder(2)
    before = proto.SerializeToString()
    shapeinfer.infer_shapes(proto, inputs={"ids": [2, "n"]}).to_onnx()
    assert proto.SerializeToString() == before


def test_a_dropped_result_is_freed():
    solver = weakref.ref(shapeinfer.infer_shapes(graphs.decoder(1)).solution._inference.solver)
    gc.collect()
    assert solver() is None


def test_depth_needs_no_recursion():
    proto = graphs.chain(1_500)
    result = shapeinfer.infer_shapes(proto)
    assert shape(result, "t1499") == ["batch", "n + 500"]
    assert "more steps" in result.why("t1499")


@pytest.mark.parametrize("proto", [graphs.convolutions(50), graphs.slices(200)])
def test_deep_stacks_keep_short_formulas(proto):
    assert len(shape(shapeinfer.infer_shapes(proto), proto.graph.output[0].name)[-1]) < 80


def test_stacked_slices_are_right():
    check(graphs.slices(200), *({"n": n} for n in (1, 134, 135, 9_000, 20_000)))


def test_huge_tensors_are_never_made():
    proto = graphs.huge_tensors()
    assert shapeinfer.infer_shapes(proto)[proto.graph.output[0].name].shape == (10**12,)


def labelled(*labels):
    proto = model("g (float[1] x) => (y) { y = Identity (x) }")
    proto.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", 1, labels))
    return shapeinfer.infer_shapes(proto).to_dict()


def test_anonymous_dims_are_each_their_own_symbol():
    dims = labelled("?", "?", "-1", "None", "", -1, None)["tensors"]["y"]["shape"]
    assert dims == [f"x_dim{axis}" for axis in range(7)]


@pytest.mark.parametrize(
    "label",
    ["batch-size", "batch size", "lambda", "p2o.DynamicDimension.0", "a + b", "批", "[red]"],
)
def test_other_labels_are_names(label):
    report = labelled(label)
    (name,) = report["tensors"]["y"]["shape"]
    assert name.isidentifier()
    assert report["symbols"] == {name: {"kind": "input", "label": label}}


def test_labels_that_are_formulas_are_listed_as_assumptions():
    report = labelled("past", "seq", "past + seq", "16*h")
    assert report["tensors"]["y"]["shape"] == ["past", "seq", "past + seq", "16 * h"]
    from_file = [a["condition"] for a in report["assumptions"] if a["source"] == "file"]
    assert from_file == ["x_dim2 == past + seq", "x_dim3 == 16 * h"]
