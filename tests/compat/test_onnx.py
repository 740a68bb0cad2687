import inspect

import numpy as np
import onnx
import pytest
from onnx import shape_inference as original

from shapeinfer.compat import onnx as stand_in
from tests.compat.models import dims, encoder, encoder_feeds, run, with_absent_weight
from tests.oracle import model
from tests.places import needs

JOIN = "g (float[a, 3] x, float[b, 3] z) => (y) { t = Concat<axis = 0>(x, z) y = Relu(t) }"
FLAWED = {
    "two dtypes": "g (float[2] x, int64[2] y) => (float[2] z) { z = Add(x, y) }",
    "bad dtype": "g (bool[2] x) => (z) { z = Relu(x) }",
    "shapes": "g (float[2] x, float[3] y) => (z) { z = Add(x, y) }",
    "stale dim": "g (float[2] x) => (float[3] z) { z = Relu(x) }",
    "stale rank": "g (float[2] x) => (float[2, 1] z) { z = Relu(x) }",
    "stale dtype": "g (float[2] x) => (int64[2] z) { z = Relu(x) }",
    "number for a symbol": "g (float[n] x) => (float[1] z) { z = Relu(x) }",
    "undefined": "g (float[2] x) => (z) { z = Relu(q) }",
    "attribute": "g (float[2] x) => (z) { z = Concat(x, x) }",
    "custom op": "g (float[2] x) => (z) { z = acme.Frob(x) }",
}


def outcome(function, *arguments, **flags):
    try:
        return type(function(*arguments, **flags))
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("name", ["infer_shapes", "infer_shapes_path"])
def test_the_signatures_are_the_originals(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (stand_in, original))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("given", [lambda proto: proto, onnx.ModelProto.SerializeToString])
def test_formulas_go_into_a_copy(given):
    proto = model(JOIN)
    inferred = stand_in.infer_shapes(given(proto), True, True, True)
    assert dims(inferred.graph, "t") == dims(inferred.graph, "y") == ["a + b", 3]
    assert proto == model(JOIN)


def test_the_inputs_stay_as_declared():
    proto = model("g (float[?, k] x, float[3, 2] w) => (y) { y = MatMul(x, w) }")
    assert stand_in.infer_shapes(proto).graph.input == proto.graph.input


def test_a_default_can_still_be_overridden():
    proto = model(
        "g (float[6] x, int64[2] to) => (y) <int64[2] to = {2, 3}> { y = Reshape(x, to) }"
    )
    inferred = stand_in.infer_shapes(proto)
    assert not [dim for dim in dims(inferred.graph, "y") if isinstance(dim, int)]
    assert run(inferred, {"x": np.ones(6, np.float32), "to": np.array([3, 2])})[0].shape == (3, 2)


@pytest.mark.parametrize("flags", [{}, {"check_type": True}, {"strict_mode": True}])
@pytest.mark.parametrize("name", FLAWED)
def test_it_raises_where_the_original_does(name, flags):
    proto = model(FLAWED[name], acme=1)
    expected = outcome(original.infer_shapes, proto, **flags)
    if "strict_mode" in flags and name in ("two dtypes", "bad dtype"):
        expected = original.InferenceError  # such a model cannot run
    assert outcome(stand_in.infer_shapes, proto, **flags) is expected


@needs("onnx", "1.24")
@pytest.mark.parametrize("argument", ["model.onnx", 3, b"\xff\xff", onnx.ModelProto()])
def test_odd_arguments(argument):
    assert outcome(stand_in.infer_shapes, argument) is outcome(original.infer_shapes, argument)


@needs("onnx", "1.24")
def test_odd_paths(tmp_path):
    (tmp_path / "junk").write_text("hello")
    for paths in ([model(JOIN)], ["a", 3], [tmp_path / "missing"], [tmp_path / "junk"]):
        expected = outcome(original.infer_shapes_path, *paths)
        assert (
            expected is not type(None) and outcome(stand_in.infer_shapes_path, *paths) is expected
        )


def test_a_file_is_annotated_in_place_without_its_weights(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(with_absent_weight().SerializeToString())
    assert stand_in.infer_shapes_path(path) is None
    assert dims(onnx.load(path, load_external_data=False).graph, "t") == ["n", 50]
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_in_another_folder_runs_on_the_same_weights(tmp_path):
    source, target = tmp_path / "m.onnx", tmp_path / "out" / "m.onnx"
    target.parent.mkdir()
    onnx.save(encoder(), source, save_as_external_data=True, location="weights")
    stand_in.infer_shapes_path(str(source), str(target), strict_mode=True)
    assert dims(onnx.load(target).graph, "scores") == ["batch", 2, "seq", "seq"]
    feeds = encoder_feeds(2, 5)
    np.testing.assert_allclose(run(target, feeds)[0], run(source, feeds)[0], atol=1e-5)
