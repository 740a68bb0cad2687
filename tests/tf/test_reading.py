import numpy as np
import pytest

import shapeinfer
from shapeinfer.errors import ModelError
from tests.oracle import shape
from tests.places import CORPUS, EXAMPLES, ROOT
from tests.tf.build import FLOAT, HALF, INT32, INT64, RESOURCE, STRING, Nodes, graph_pb2

EXAMPLE = EXAMPLES / "keyword_spotter.pbtxt"


def test_example():
    result = shapeinfer.infer_shapes(EXAMPLE, inputs={"spectrogram": ["batch", "time", 40, 1]})
    assert [requirement.condition for requirement in result.requires] == ["time >= 5"]
    assert "conv" in result.why("scores")
    for time in (5, 8, 9):
        steps = len(range(0, len(range(0, time, 2)) - 2, 2))
        assert result["scores"].shape[1].evaluate({"time": time}) == steps
        feeds = {"spectrogram": np.ones((2, time, 40, 1), np.float32)}
        np.testing.assert_allclose(
            shapeinfer.run(EXAMPLE, feeds)["scores:0"], np.full((2, steps, 8), 1 / 8)
        )


@pytest.mark.parametrize("path", sorted(CORPUS.glob("tf/*.pb*")), ids=lambda path: path.name)
def test_corpus_resolves_and_lowers(path):
    result = shapeinfer.infer_shapes(path)
    assert result.status == "resolved"
    assert result.lower().outputs


def test_ports_and_control_inputs():
    g = Nodes()
    g.add("y", "ConcatV2", "parts:1", "parts", "axis", "^wait")
    g.add("parts", "Split", g.const("axis", 1), g.input("x", [None, 6]), num_split=3)
    g.add("wait", "NoOp", "^parts")
    before = g.proto.SerializeToString()
    result = shapeinfer.infer_shapes(g.proto)
    assert shape(result, "parts:2") == ["x_dim0", 2]
    assert shape(result, "y:0") == ["x_dim0", 4]
    assert result.graph.outputs == ["y:0"]
    assert g.proto.SerializeToString() == before


def test_unused_placeholders_do_no_harm():
    g = Nodes()
    g.input("rankless", None)
    g.input("spare", [None])
    g.add("y", "Neg", g.input("x", [2]))
    assert shapeinfer.infer_shapes(g.proto, inputs={"spare": ["n"]}).status == "resolved"
    assert shapeinfer.run(g.proto, {"x": np.ones(2, np.float32)})["y:0"].tolist() == [-1, -1]


@pytest.mark.parametrize(("producer", "dims"), [(21, None), (22, []), (0, None)])
def test_old_placeholders_without_dims_have_any_rank(producer, dims):
    g = Nodes()
    g.add("y", "Neg", g.input("x", []))
    g.proto.versions.producer = producer
    assert shape(shapeinfer.infer_shapes(g.proto), "y:0") == dims


@pytest.mark.parametrize(
    ("dtype", "field", "stored", "expected"),
    [
        (FLOAT, "float_val", [], [0, 0, 0]),
        (INT64, "int64_val", [7], [7, 7, 7]),
        (INT32, "int_val", [1, 2], [1, 2, 2]),
        (HALF, "half_val", [0x3C00, 0xC000], [1, -2, -2]),
        (STRING, "string_val", [b"a"], ["a", "a", "a"]),
    ],
)
def test_constant_repeats_its_last_value(dtype, field, stored, expected):
    g = Nodes()
    tensor = g[g.add("c", "Const")].attr["value"].tensor
    tensor.dtype = dtype
    tensor.tensor_shape.dim.add(size=3)
    getattr(tensor, field).extend(stored)
    assert shapeinfer.run(g.proto)["c:0"].tolist() == expected


def test_huge_constant_is_not_expanded():
    g = Nodes()
    tensor = g[g.const("c", [[1]])].attr["value"].tensor
    for dim in tensor.tensor_shape.dim:
        dim.size = 10**8
    g.add("y", "Neg", "c")
    assert shape(shapeinfer.infer_shapes(g.proto), "y:0") == [10**8, 10**8]


@pytest.mark.parametrize(
    ("layout", "dims", "strides", "expected"),
    [
        ("NHWC", ["n", "h", 9, 3], [1, 2, 3, 1], ["n", "(h + 1) // 2", 3, 8]),
        ("NCHW", ["n", 3, "h", 9], [1, 1, 2, 3], ["n", 8, "(h + 1) // 2", 3]),
    ],
)
def test_layouts_and_variables(layout, dims, strides, expected):
    g = Nodes()
    w = g.add("w", "ReadVariableOp", g.add("v", "VarHandleOp", dtype=FLOAT, shape=[3, 3, 3, 8]))
    x = g.add(
        "conv", "Conv2D", g.input("x", None), w, strides=strides, padding="SAME", data_format=layout
    )
    g.add("y", "BiasAdd", x, g.add("b", "VariableV2", dtype=FLOAT, shape=[8]), data_format=layout)
    assert shape(shapeinfer.infer_shapes(g.proto, inputs={"x": dims}), "y:0") == expected
    assert shapeinfer.validate(g.proto, inputs={"x": dims}).ok


def test_captured_variable_uses_the_stored_shape():
    g = Nodes()
    g.add(
        "w", "ReadVariableOp", g.input("handle", [], RESOURCE), dtype=FLOAT, _output_shapes=[[3, 5]]
    )
    g.add("y", "MatMul", g.input("x", [None, 3]), "w")
    assert shape(shapeinfer.infer_shapes(g.proto), "y:0") == ["x_dim0", 5]


@pytest.mark.parametrize(("controls", "conditions"), [(["^check"], ["x_dim0 >= 4"]), ([], [])])
def test_assert_counts_only_where_it_runs(controls, conditions):
    g = Nodes()
    g.add("long", "Greater", g.add("n", "Size", g.input("x", [None])), g.const("three", 3))
    g.add("check", "Assert", "long")
    g.add("y", "Neg", "x", *controls)
    assert [r.condition for r in shapeinfer.infer_shapes(g.proto).requires] == conditions


def test_default_is_a_constant_only_when_frozen():
    g = Nodes()
    g.add("k", "PlaceholderWithDefault", g.const("three", [3]), dtype=INT32, shape=[1])
    g.add("y", "Fill", "k", g.const("one", 1))
    assert shape(shapeinfer.infer_shapes(g.proto), "y:0") == ["n0"]
    assert shape(shapeinfer.infer_shapes(g.proto, freeze_initializers=True), "y:0") == [3]


def test_conflict_names_the_node():
    g = Nodes()
    g.add(
        "y",
        "MaxPool",
        g.input("x", [1, 2, 2, 3]),
        ksize=[1, 3, 3, 1],
        strides=[1] * 4,
        padding="VALID",
    )
    g.add("z", "Neg", "x", T=INT32)
    assert {node for c in shapeinfer.infer_shapes(g.proto).conflicts for node in c.nodes} == {
        "y",
        "z",
    }


def test_op_without_a_rule_uses_the_stored_shape():
    g = Nodes()
    g.add("odd", "Odd", g.input("x", [2]), _output_shapes=[[4], [5, 6]])
    g.add("y", "Neg", "odd:1", T=FLOAT)
    assert str(shapeinfer.infer_shapes(g.proto)["y"]) == "float32[5, 6]"


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_written_graph_keeps_the_formulas(tmp_path, suffix):
    first = shapeinfer.infer_shapes(EXAMPLE, inputs={"spectrogram": ["batch", "time", 40, 1]})
    first.save(path := tmp_path / f"out{suffix}")
    second = shapeinfer.infer_shapes(path)
    assert second.to_dict() == first.to_dict()
    assert second.graph.stored["conv:0"].shape == ("batch", "(time + 1) // 2", 20, 8)


def test_saved_model_is_cut_to_its_signature(tmp_path):
    from shapeinfer.formats.tensorflow.messages import SavedModelFile

    g = Nodes()
    g.add("y", "Neg", g.add("decoded", "Odd", g.input("bytes", [], STRING)))
    g.add("saver", "Odd", "y")
    model = SavedModelFile()
    signature = model.meta_graphs.add(graph_def=g.proto).signature_def["serving_default"]
    signature.inputs["image"].name, signature.inputs["image"].dtype = "decoded:0", FLOAT
    signature.inputs["image"].tensor_shape.dim.add(size=4)
    signature.outputs["scores"].name = "y:0"
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
    tensors = shapeinfer.infer_shapes(tmp_path).to_dict()["tensors"]
    assert tensors == {name: {"dtype": "float32", "shape": [4]} for name in ("decoded:0", "y:0")}


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\xff\xff", "no valid SavedModel"), (b"", "holds no graph"), (b"\x12\x00", "no signature")],
)
def test_bad_saved_model(tmp_path, content, message):
    (tmp_path / "saved_model.pb").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        shapeinfer.infer_shapes(tmp_path)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (("x", "Neg", "x"), "two nodes are named"),
        (("y", "Neg", "absent"), "not defined"),
        (("y", "Neg", "x:1"), "not defined"),
        (("y", "Neg", "x", "^absent"), "not defined"),
        (("y", "Neg", "y"), "cycle"),
        (("y", "Merge", "x", "y"), "cycle"),
        (("y", "Const"), "no value"),
        (("y", "Conv2D", "x", "x"), "lacks the attribute"),
        (("y", "Transpose", "x"), "too few inputs"),
        (("y", "Square", "x", "x"), "do not fit"),
        (("y", ""), "the op ''"),
    ],
)
def test_malformed_node(node, message):
    g = Nodes()
    g.input("x", [2])
    g.add(*node)
    with pytest.raises(ModelError, match=message):
        shapeinfer.infer_shapes(g.proto)


def test_damaged_graphs_give_a_result_or_a_clear_error():
    proto = shapeinfer.infer_shapes(EXAMPLE).graph.source.graph_def
    data, random, parsed = proto.SerializeToString(deterministic=True), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] = random.integers(128)
        try:
            proto = graph_pb2.GraphDef.FromString(bytes(damaged))
        except Exception:
            continue
        try:
            parsed += bool(shapeinfer.infer_shapes(proto).to_dict())
        except shapeinfer.ShapeInferError as error:
            assert str(error)
    assert parsed


def test_docs_list_every_op():
    from shapeinfer.formats.tensorflow import adapters  # noqa: F401  (fills the table)
    from shapeinfer.formats.tensorflow.table import ADAPTERS

    page = (ROOT / "docs" / "tensorflow.md").read_text()
    listed = page.partition("<summary>")[2].split("```")[1].split()
    assert listed == sorted(name for name in ADAPTERS if "/" not in name)


def test_an_index_does_not_count_from_the_end():
    g = Nodes()
    g.add("y", "GatherV2", g.input("x", [5]), g.input("ids", [None], INT32), g.const("axis", 0))
    assert str(*shapeinfer.infer_shapes(g.proto).risks).startswith("ids:0 must lie in 0..4")
