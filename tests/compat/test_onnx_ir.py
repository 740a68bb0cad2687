import inspect

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx_ir.passes import common

import shapeinfer
from shapeinfer.compat.onnx_ir import ShapeInferencePass, infer_shapes
from shapeinfer.errors import ModelError
from tests.compat.models import encoder, encoder_feeds, merged_decoder, run, with_absent_weight
from tests.oracle import model


def shapes(graph):
    values = (value for node in graph for value in node.outputs)
    return {v.name: None if v.shape is None else [str(dim) for dim in v.shape] for v in values}


def unreadable(name, shape):
    def read():
        raise AssertionError("a weight was read")

    return ir.LazyTensor(read, ir.DataType.FLOAT, ir.Shape(shape), name=name)


def test_the_signatures_are_the_originals():
    pairs = [(ShapeInferencePass, common.ShapeInferencePass)]
    for pair in [*pairs, (infer_shapes, common.shape_inference.infer_shapes)]:
        ours, theirs = (inspect.signature(each).parameters.values() for each in pair)
        assert [(p.name, p.kind, p.default) for p in ours] == [
            (p.name, p.kind, p.default) for p in theirs
        ]


def test_it_runs_in_a_pass_manager_and_comes_to_rest():
    loaded = ir.from_proto(encoder())
    passes = [common.RemoveUnusedNodesPass(), ShapeInferencePass(), common.CheckerPass()]
    result = ir.passes.PassManager(passes, steps=3, early_stop=True)(loaded)
    assert result.modified and result.model is loaded
    assert shapes(loaded.graph)["scores"] == ["batch", "2", "seq", "seq"]
    assert shapes(loaded.graph)["places"] == ["1", "seq"]
    assert not ShapeInferencePass()(loaded).modified
    feeds = encoder_feeds(2, 5)
    np.testing.assert_allclose(run(ir.to_proto(loaded), feeds), run(encoder(), feeds), atol=1e-5)


def test_each_branch_gets_its_own_shapes():
    loaded = infer_shapes(ir.from_proto(merged_decoder()))
    branches = {name: shapes(a.as_graph()) for name, a in loaded.graph[0].attributes.items()}
    assert branches["then_branch"]["turned"] == ["batch", "16", "past + seq"]
    assert branches["else_branch"]["turned"] == ["batch", "16", "seq"]


def test_sequences_get_their_type():
    proto = model("g (float[n] x) => (y) { s = SequenceConstruct(x, x) y = SequenceLength(s) }")
    (sequence,) = infer_shapes(ir.from_proto(proto)).graph[0].outputs
    assert sequence.type == ir.SequenceType(ir.TensorType(ir.DataType.FLOAT))


def test_a_failure_warns_and_changes_nothing(caplog):
    proto = model("g (float[2] x, float[3] y) => (z) { t = Relu(x) z = Add(t, y) }")
    loaded = ir.from_proto(proto)
    assert not ShapeInferencePass()(loaded).modified
    assert shapes(loaded.graph)["t"] is None and "Add" in caplog.text
    assert ShapeInferencePass(strict_mode=False)(loaded).modified
    assert shapes(loaded.graph)["t"] == ["2"]


@pytest.mark.parametrize("tensor", [unreadable("w", [40, 50]), None, "absent"])
def test_weights_are_not_read_and_stay_in_place(tensor):
    loaded = ir.from_proto(with_absent_weight())
    weight = loaded.graph.initializers["w"]
    tensor = weight.const_value = weight.const_value if tensor == "absent" else tensor
    assert str(shapeinfer.infer_shapes(loaded)["t"]) == "float32[n, 50]"
    assert shapes(loaded.graph)["t"] is None
    assert shapes(infer_shapes(loaded).graph)["t"] == ["n", "50"]
    assert weight.const_value is tensor


def test_an_initializer_of_which_nothing_is_known_is_named():
    loaded = ir.from_proto(with_absent_weight())
    weight = loaded.graph.initializers["w"]
    weight.const_value = weight.shape = None
    with pytest.raises(ModelError, match="'w' has neither"):
        shapeinfer.infer_shapes(loaded)


@pytest.mark.parametrize("is_external", [False, True])
def test_what_is_written_or_run_has_the_weights(is_external, tmp_path):
    (tmp_path / "in").mkdir()
    path, feeds = tmp_path / "in" / "m.onnx", encoder_feeds(2, 5)
    onnx.save(encoder(), path, save_as_external_data=is_external, location="weights")
    expected = run(encoder(), feeds)[0]
    result = shapeinfer.infer_shapes(ir.load(path))
    assert result.to_dict() == shapeinfer.infer_shapes(path).to_dict()
    result.save(tmp_path / "out.onnx")
    np.testing.assert_allclose(run(tmp_path / "out.onnx", feeds)[0], expected, atol=1e-5)
    np.testing.assert_allclose(shapeinfer.run(ir.load(path), feeds)["y"], expected, atol=1e-5)
    if not is_external:
        specialized = shapeinfer.infer_shapes(ir.load(path)).specialize()
        np.testing.assert_allclose(run(specialized, feeds)[0], expected, atol=1e-5)
