"""Small things that users of other tools expect."""

import re

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer import limits
from tests.compat.models import run
from tests.oracle import model
from tests.places import ROOT


def test_the_version_is_the_projects():
    declared = re.search(r'^version = "(.+)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert shapeinfer.__version__ == declared[1]


def test_several_models_end_with_the_worst_status(command, tmp_path):
    good, bad = tmp_path / "good.onnx", tmp_path / "bad.onnx"
    onnx.save(model("g (float[n] x) => (y) { y = Relu(x) }"), good)
    onnx.save(model("g (float[2] x, float[3] z) => (y) { y = Add(x, z) }"), bad)
    assert command(good, good)[0] == 0
    status, out, _ = command(bad, good)
    assert status == 1 and "bad.onnx" in out and "good.onnx" in out
    status, out, err = command(tmp_path / "missing.onnx", bad, good)
    assert status == 2 and "missing.onnx" in err and "float32[n]" in out


def test_a_fact_evaluates_to_the_shape_of_a_run():
    proto = model("""g (float[batch, 1, h] x) => (y, z) {
        y = MaxPool<kernel_shape = [3], strides = [2]>(x)
        z = NonZero(x)
    }""")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch size"
    result = shapeinfer.infer_shapes(proto)
    shape = run(proto, {"x": np.ones((2, 1, 12), np.float32)})[0].shape
    assert result["y"].evaluate({"batch_size": 2, "h": np.int64(12), "other": 1}) == shape
    assert result["y"].evaluate({"batch size": 2, "h": 12}) == shape
    with pytest.raises(KeyError, match="'h'"):
        result["y"].evaluate({"batch_size": 2})
    with pytest.raises(shapeinfer.ShapeInferError, match=str(result["z"].shape[1])):
        result["z"].evaluate({"batch_size": 2, "h": 12})


def test_what_is_unknown_evaluates_to_none():
    assert shapeinfer.Fact().evaluate({}) is None
    assert shapeinfer.Fact(shape=(None, 3)).evaluate({}) == (None, 3)
    assert shapeinfer.Fact(shape=()).evaluate({}) == ()


def test_a_formula_that_got_a_name_is_evaluated_too(monkeypatch):
    monkeypatch.setattr(limits, "FORMULA_SIZE", 3)
    proto = model("""g (float[a] x, float[b] y, float[c] z, float[d] w) => (all) {
        all = Concat<axis = 0>(x, y, z, w)
    }""")
    result = shapeinfer.infer_shapes(proto)
    assert "defined" in {entry.kind for entry in result.symbols.values()}
    assert result["all"].evaluate({"a": 1, "b": 2, "c": 3, "d": 4}) == (10,)
