import numpy as np
import onnx
import onnxruntime
import pytest

import shapeinfer
from shapeinfer.errors import OptionError
from shapeinfer.formats.onnx import protos
from shapeinfer.ops.sources import Identity
from tests.deploying.running import (
    assert_same_model,
    assert_same_outputs,
    dims_in,
    floats,
    outputs_of,
)
from tests.oracle import model

DOUBLING = """g (float[N, 3] x) => (float[7, 3] y) <float[1, 2] twice, float[4] ghost> {
    y = Relu(twice)
    twice = Concat<axis=0>(x, x)
}"""


def written(proto, **options):
    """The annotated model, after checking that it reads back as the same facts."""
    before = proto.SerializeToString()
    result = shapeinfer.infer_shapes(proto, **options)
    annotated = result.to_onnx()
    assert proto.SerializeToString() == before
    again = shapeinfer.infer_shapes(annotated)
    assert again.to_dict()["tensors"] == result.to_dict()["tensors"]
    assert not again.stale and not again.conflicts
    assert again.to_onnx() == annotated
    return annotated


def subgraph_dims(proto):
    return {graph.name: dims_in(graph) for graph in protos.graphs_below(proto.graph.node)}


def test_stale_types_are_corrected_and_nodes_sorted():
    proto = model(DOUBLING)
    annotated = written(proto)
    assert dims_in(annotated.graph) == {"x": ["N", 3], "twice": ["2 * N", 3], "y": ["2 * N", 3]}
    assert [node.op_type for node in annotated.graph.node] == ["Concat", "Relu"]
    onnx.checker.check_model(annotated, full_check=True)
    assert_same_model(annotated, proto, {"x": floats(2, 3)}, {"x": floats(5, 3)})


@pytest.mark.parametrize(
    ("options", "x", "y"),
    [
        ({"sizes": {"N": 4}}, [4, 3], [8, 3]),
        ({"inputs": {"x": [None, "C"]}}, ["x_dim0", "C"], ["2 * x_dim0", "C"]),
        ({"outputs": {"y": [6, 3]}}, [3, 3], [6, 3]),
        ({"inputs": {"x": ["batch size", 3]}}, ["batch size", 3], ["2 * batch_size", 3]),
    ],
)
def test_options_reach_the_inputs(options, x, y):
    dims = dims_in(written(model(DOUBLING), **options).graph)
    assert (dims["x"], dims["y"]) == (x, y)


def test_a_set_symbol_leaves_the_formulas_of_other_inputs():
    proto = model("""g (float[past] a, float[seq] b, float["past + seq"] mask) => (float[?] y) {
        both = Concat<axis=0>(a, b)
        y = Add(both, mask)
    }""")
    dims = dims_in(shapeinfer.infer_shapes(proto, sizes={"past": 3}).to_onnx().graph)
    assert dims["mask"] == dims["y"] == ["seq + 3"]


def test_anonymous_dims_get_names_of_their_own():
    proto = model("""g (float["?"] a, float["?"] b) => (float["?"] p, float["?"] q) {
        ra = Relu(a)  p = Neg(ra)  rb = Relu(b)  q = Neg(rb)
    }""")
    dims = dims_in(written(proto).graph)
    assert dims["a"] == dims["ra"] == dims["p"] != dims["b"] == dims["q"]


def test_a_formula_is_not_spelled_like_an_unrelated_name():
    proto = model("""g (float["16*h"] a, float["(h + 1) // 2"] b) => (float[?] y)
        <int64[1] zero = {0}, int64[1] end = {9223372036854775807}, int64[1] step = {32}> {
        y = Slice(a, zero, end, zero, step)
    }""")
    dims = dims_in(written(proto).graph)
    assert dims["b"] == ["(h + 1) // 2"]
    assert dims["y"] == ["((h + 1) // 2)"]


def test_data_decided_sizes_differ_where_the_file_said_they_agree():
    proto = model("""g (float[N] a, float[N] b) => (int64[1, K] p, int64[1, K] q) {
        i = NonZero(a)  p = Neg(i)  j = NonZero(b)  q = Neg(j)
    }""")
    annotated = written(proto)
    dims = dims_in(annotated.graph)
    assert dims["i"] == dims["p"] != dims["j"] == dims["q"]
    feeds = {"a": np.float32([1, 0, 0]), "b": np.float32([1, 1, 1])}
    assert_same_model(annotated, proto, feeds)


def test_a_loop_body_keeps_no_size_of_its_first_iteration():
    proto = model("""g (float[N, 2] x, int64 trips) => (float[?, 2] y) {
        y = Loop(trips, "", x) <body = body (int64 i, bool go, float[N, 2] state)
                                         => (bool more, float[N, 2] longer) <float[N, 2] grown> {
            more = Identity(go)
            longer = Neg(grown)
            row = Relu(x)
            grown = Concat<axis=0>(state, row)
        }>
    }""")
    annotated = written(proto)
    body = subgraph_dims(annotated)["body"]
    assert body["row"] == ["N", 2]
    assert body["state"] == body["grown"] == body["longer"] == [None, 2]
    onnx.checker.check_model(annotated, full_check=True)
    assert outputs_of(annotated, {"x": floats(3, 2), "trips": np.array(4)})["y"].shape == (15, 2)


def test_a_loop_that_later_nodes_rule_out_keeps_no_facts_of_its_premise():
    proto = model("""g (float[N] x) => (float[?] y, float[?, 2] never)
        <int64 one = {1}, int64[1] three = {3}, float[2] pair = {1, 2}> {
        n = Size(x)
        single = Equal(n, one)
        never = Loop(one, single) <body = body (int64 i, bool go) => (bool more, float[2] row) {
            more = Identity(go)
            negated = Neg(x)
            sum = ReduceSum(negated)
            row = Mul(pair, sum)
        }>
        y = Reshape(x, three)
    }""")
    annotated = shapeinfer.infer_shapes(proto).to_onnx()
    onnx.checker.check_model(annotated, full_check=True)
    assert_same_model(annotated, proto, {"x": floats(3)})


BRANCHES = """g (float[N] x) => (float[?] y) <int64[1] four = {4}> {
    n = Shape(x)
    long = Greater(n, four)
    y = If(long) <
        then_branch = yes () => (float[9] a) { a = Concat<axis=0>(x, x) },
        else_branch = no () => (float[9] b) { b = Neg(x) }>
}"""


def test_both_branches_are_annotated():
    annotated = written(model(BRANCHES))
    assert subgraph_dims(annotated) == {"yes": {"a": ["2 * N"]}, "no": {"b": ["N"]}}
    assert [outputs_of(annotated, {"x": floats(n)})["y"].size for n in (2, 6)] == [2, 12]


def test_a_branch_that_never_runs_loses_its_unchecked_dims():
    annotated = written(model(BRANCHES), sizes={"N": 2})
    assert subgraph_dims(annotated) == {"yes": {"a": [None]}, "no": {"b": [2]}}


def test_a_function_keeps_no_size_of_one_call():
    proto = model(
        """g (float[N] a, float[M] b) => (float[?] p, float[?] q) {
            p = local.twice(a)  q = local.twice(b)
        }
        <domain: "local", opset_import: ["" : 21]>
        twice (x) => (y) <float[4] both> { y = Neg(both)  both = Concat<axis=0>(x, x) }""",
        local=1,
    )
    annotated = written(proto)
    assert dims_in(annotated.graph)["q"] == ["2 * M"]
    assert not annotated.functions[0].value_info[0].type.tensor_type.shape.dim[0].ListFields()
    onnx.checker.check_model(annotated, full_check=True)


def test_frozen_initializers_are_inputs_no_longer():
    proto = model("""g (float[N, 6] x, int64[2] to) => (float[?, ?] y) <int64[2] to = {-1, 3}> {
        y = Reshape(x, to)
    }""")
    assert dims_in(written(proto).graph)["to"] == [2]
    frozen = written(proto, freeze_initializers=True)
    assert dims_in(frozen.graph) == {"x": ["N", 6], "y": ["2 * N", 3]}
    assert_same_model(frozen, proto, {"x": floats(2, 6)})


def test_an_open_rank_is_left_open():
    annotated = written(model("g (float[N, 3] x) => (float[N, 3] y) { y = Squeeze(x) }"))
    assert dims_in(annotated.graph)["y"] is None


def test_types_after_an_unknown_op_are_kept_as_far_as_they_are_used():
    proto = model(
        """g (float[N, 3] x) => (float[?, ?] y) <float[N, 8] h> {
            h, other = my.Mystery(x)  y = Relu(h)
        }""",
        my=1,
    )
    assert dims_in(written(proto).graph) == {"x": ["N", 3], "h": ["N", 8], "y": ["N", 8]}


def test_sequences_get_their_elements_dims():
    proto = model("""g (float[N, 3] x) => (seq(float[1, 1]) y) { y = SequenceConstruct(x, x) }""")
    element = written(proto).graph.output[0].type.sequence_type.elem_type
    assert element == onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, ["N", 3])


def test_what_is_no_size_stays():
    proto = model("g (float[N, 3] x) => (float[1, 3] y) { y = Relu(x) }")
    output = proto.graph.output[0]
    output.doc_string, output.type.tensor_type.shape.dim[0].denotation = "scores", "DATA_BATCH"
    output = written(proto).graph.output[0]
    assert output.doc_string == "scores"
    assert output.type.tensor_type.shape.dim[0].denotation == "DATA_BATCH"


def test_a_graph_built_in_python_is_no_onnx(tmp_path):
    graph = shapeinfer.Graph()
    graph.outputs = [graph.add(Identity(), [graph.input("x", "float32", ["N"])])]
    result = shapeinfer.infer_shapes(graph)
    for attempt in (result.to_onnx, result.specialize, lambda: result.save(tmp_path / "a.onnx")):
        with pytest.raises(OptionError, match="read from ONNX"):
            attempt()


def test_annotations_leave_a_normalizers_values_alone():
    text = """g (float[n, 2] x) => (y) {
        a = Neg (x) b = ai.onnx.ml.Normalizer <norm = "L2"> (a) y = Neg (b) }"""
    written = shapeinfer.infer_shapes(model(text, ai_onnx_ml=1)).to_onnx()
    session = onnxruntime.InferenceSession(written.SerializeToString())
    (y,) = session.run(None, {"x": np.array([[3, -4]], np.float32)})
    np.testing.assert_allclose(y, [[0.6, -0.8]], rtol=1e-6)


SQUEEZING = """
    size = Shape<start=1, end=2>(x)
    one = Constant<value=int64[1]{1}>()
    is_one = Equal(size, one)
    y = If(is_one)<then_branch = t() => (float[] p) { p = Squeeze(x, one) },
                   else_branch = e() => (float[] q) { q = Neg(x) }>"""
NEVER = {
    "a branch": f"g (float[B, N] x) => (float[] y) {{ {SQUEEZING} }}",
    "a branch in a branch that never runs": f"""g (float[B, N] x) => (float[] z) {{
        count = Size(x)  none = Constant<value=int64{{0}}>()  is_empty = Equal(count, none)
        z = If(is_empty)<then_branch = a() => (float[] y) {{ {SQUEEZING} }},
                         else_branch = b() => (float[] r) {{ r = Abs(x) }}> }}""",
    "a branch in a function": f"""g (float[B, N] x) => (float[] y) {{ y = local.f(x) }}
        <domain: "local", opset_import: ["" : 21]> f (x) => (y) {{ {SQUEEZING} }}""",
    "the body of a loop": """g (float[B, N] x) => (float[] y) <int64[1] one = {1}> {
        size = Shape<start=1, end=2>(x)  is_one = Equal(size, one)
        y = Loop(one, is_one, x)<body = b(int64 i, bool[1] go, float[?, ?] s)
                                       => (bool[1] on, float[] r) {
            on = Identity(go)  flat = Squeeze(x, one)  r = Unsqueeze(flat, one) }> }""",
}


@pytest.mark.parametrize("name", NEVER)
def test_a_subgraph_that_cannot_take_the_written_sizes_does_not_keep_the_model_from_loading(name):
    proto, feeds = model(NEVER[name], local=1), {"x": floats(2, 5)}
    result = shapeinfer.infer_shapes(proto, sizes={"N": 5})
    for written in (result.to_onnx(), result.specialize()):
        assert_same_outputs(outputs_of(written, feeds), outputs_of(proto, feeds))
        assert not shapeinfer.infer_shapes(written).conflicts


def test_a_branch_that_was_replaced_fails_where_it_did():
    proto = model("""g (float[B, N] x, bool flag) => (float[] y) <int64[1] one = {1}> {
        y = If(flag)<then_branch = t() => (float[] p) { p = Squeeze(x, one) },
                     else_branch = e() => (float[] q) { q = Neg(x) }> }""")
    written, x = shapeinfer.infer_shapes(proto, sizes={"N": 5}).to_onnx(), floats(2, 5)
    assert np.array_equal(outputs_of(written, {"x": x, "flag": np.array(False)})["y"], -x)
    with pytest.raises(Exception, match="cannot run at the sizes"):
        outputs_of(written, {"x": x, "flag": np.array(True)})


def test_a_branch_that_only_an_assumption_rules_out_stays():
    proto = model("""g (float[N] past, float[2] x) => (float[?] y) <int64 none = {0}> {
        count = Size(past)  is_first = Equal(count, none)  both = Concat<axis=0>(past, x)
        y = If(is_first)<then_branch = t() => (float[?] p) { p = Add(both, x) },
                         else_branch = e() => (float[?] q) { q = Neg(x) }> }""")
    written = shapeinfer.infer_shapes(proto).to_onnx()
    assert_same_model(written, proto, {"past": floats(0), "x": floats(2)})


@pytest.mark.parametrize("default", ["", "<int64[1] k = {1}>"])
def test_an_input_with_a_given_value_is_an_input_no_longer(default):
    proto = model(f"g (float[N] x, int64[1] k) => (float[?] y) {default} {{ y = Tile(x, k) }}")
    result, x = shapeinfer.infer_shapes(proto, values={"k": 3}), floats(2)
    for written in (result.to_onnx(), result.specialize()):
        assert [port.name for port in written.graph.input] == ["x"]
        assert np.array_equal(outputs_of(written, {"x": x})["y"], np.tile(x, 3))
