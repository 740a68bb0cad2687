"""The command and the API around the rewrite: requests, the check, and files."""

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.errors import BakedSizeError, OptionError
from shapeinfer.formats.onnx import runtime
from shapeinfer.rewrite.dynamic.editing import Editor
from tests.deploying.running import assert_same_outputs, dims_in, floats, outputs_of
from tests.freeing.exports import Source
from tests.oracle import model
from tests.places import EXAMPLES

EXAMPLE = EXAMPLES / "fixed_batch.onnxtxt"
DENSE = Source(
    "float[batch, 40, 30] x", "flat = Reshape(x, [$(batch), 1200])  y = Gemm(flat, w)", w=(1200, 2)
)
PATCHES = Source(
    "float[1, 1, h, w] x",
    "flat = Reshape(x, [1, 1, $(h * w)])  y = Add(flat, table)",
    table=(1, 1, 16),
)
TURNED = Source(
    "float[batch, 2, 3] x",
    "turned = Transpose<perm = [1, 0, 2]>(x)  y = Reshape(turned, [$(2 * batch), 3])",
)


def test_the_new_dims_may_be_numbers():
    freed = shapeinfer.make_dynamic(EXAMPLE, {"image": [5, 1, 4, 12]})
    assert dims_in(freed.model.graph)["tokens"] == [5, 13, 2]
    assert outputs_of(freed.model, {"image": floats(5, 1, 4, 12)})["tokens"].shape == (5, 13, 2)


def test_the_new_dims_may_be_formulas():
    freed = shapeinfer.make_dynamic(EXAMPLE, {"image": [1, 1, "2*rows", "2*columns"]})
    assert freed.result["tokens"].evaluate({"rows": 3, "columns": 5}) == (1, 16, 2)


def test_as_many_patches_in_another_shape_are_refused():
    with pytest.raises(BakedSizeError) as raised:
        shapeinfer.make_dynamic(PATCHES.at(h=4, w=4), {"x": [1, 1, 2, 8]})
    assert "table" in raised.value.blame


def test_sizes_that_were_open_stay_open():
    fixed = model("g (float[1, t, 4] x) => (y) <int64[4] s = {1, -1, 2, 2}> { y = Reshape(x, s) }")
    freed = shapeinfer.make_dynamic(fixed, {"x": ["batch", "t", 4]})
    assert dims_in(freed.model.graph)["y"] == ["batch", "t", 2, 2]


def test_the_argument_is_left_alone():
    fixed = DENSE.at(batch=1)
    before = fixed.SerializeToString()
    shapeinfer.make_dynamic(fixed, {"x": ["batch", 40, 30]})
    assert fixed.SerializeToString() == before


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "say which sizes"),
        ({"image": ["batch", 1]}, "has 4 dims"),
        ({"imag": ["batch", 1, 8, 8]}, "did you mean 'image'"),
        ({"image": ["n", 1, "n", 8]}, "since n was 1"),
    ],
)
def test_a_bad_request_is_explained(inputs, message):
    with pytest.raises(OptionError, match=message):
        shapeinfer.make_dynamic(EXAMPLE, inputs)


@pytest.fixture
def rows_out_of_order(monkeypatch):
    """Every new Reshape reads its operand's rows in reverse, which is right at batch 1 alone."""
    from shapeinfer.ops.slicing import Slice

    moving, bounds = Editor.moving, np.array([[-1], [-(2**62)], [0], [-1]])
    monkeypatch.setattr(
        Editor,
        "moving",
        lambda editor, name, *axes: moving(editor, editor.add(Slice(), name, *bounds), *axes),
    )


@pytest.fixture(params=["onnxruntime", "the numpy kernels"])
def backend(request, monkeypatch):
    def missing():
        raise OptionError("not installed")

    if request.param != "onnxruntime":
        monkeypatch.setattr(runtime, "_import_onnxruntime", missing)
    return request.param


def test_the_check_runs_on_either_backend(backend):
    assert TURNED.check({"batch": 1}, batch=3).checks[-1].endswith(f"on {backend}")


def test_the_check_refuses_a_wrong_rewrite(backend, rows_out_of_order):
    assert "in row 0 of a batch of 3" in str(DENSE.refusal({"batch": 1}, "batch"))


def test_without_the_check_there_is_a_doubt():
    freed = DENSE.freed({"batch": 1}, ["batch"], check=False)
    assert freed.checks == [] and "not checked" in freed.doubts[0].message


def test_the_dims_that_no_run_can_check_are_named():
    assert shapeinfer.make_dynamic(EXAMPLE, {"image": ["batch", 1, 8, 8]}).unchecked == []
    assert shapeinfer.make_dynamic(EXAMPLE, {"image": ["batch", 1, "h", 8]}).unchecked == ["h"]
    assert shapeinfer.make_dynamic(EXAMPLE, {"image": [5, 1, 8, 12]}).unchecked == ["image_dim3"]


def test_external_weights_follow_the_model(command, tmp_path):
    (tmp_path / "out").mkdir()
    fixed, free = tmp_path / "fixed.onnx", tmp_path / "out/free.onnx"
    onnx.save(DENSE.at(batch=1), fixed, save_as_external_data=True, location="weights.bin")
    assert command("dynamic", fixed, "--input", "x=batch,40,30", "-o", free)[0] == 0
    assert free.stat().st_size < 2000
    feeds = {"x": floats(3, 40, 30)}
    assert_same_outputs(outputs_of(free, feeds), outputs_of(DENSE.at(batch=3), feeds))


def test_absent_weights_are_a_doubt(tmp_path):
    fixed = tmp_path / "fixed.onnx"
    onnx.save(DENSE.at(batch=1), fixed, save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    (doubt,) = shapeinfer.make_dynamic(fixed, {"x": ["batch", 40, 30]}).doubts
    assert "weights.bin is absent" in doubt.message


def test_a_refusal_has_status_1_and_writes_nothing(command, tmp_path):
    onnx.save(PATCHES.at(h=4, w=4), fixed := tmp_path / "fixed.onnx")
    status, out, _ = command("dynamic", fixed, "--input", "x=1,1,h,w", "-o", tmp_path / "free.onnx")
    assert status == 1 and "(table, y)" in out
    assert list(tmp_path.iterdir()) == [fixed]


def test_an_op_without_a_rule_is_refused():
    fixed = model("g (float[1, 4] x) => (float[1, 4] y) { y = my.Op(x) }", my=1)
    with pytest.raises(BakedSizeError, match="no rule"):
        shapeinfer.make_dynamic(fixed, {"x": ["batch", 4]})


def test_a_freed_size_may_be_allowed_to_be_empty():
    source = Source("float[batch, t, 4] x", "y = Reshape(x, [$(batch), $(2 * t), 2])")
    freed = source.freed({"batch": 2, "t": 3}, ["batch", "t"], allow_empty=["batch"])
    assert outputs_of(freed.model, {"x": floats(0, 5, 4)})["y"].shape == (0, 10, 2)


def test_a_model_that_never_ran_has_status_1_and_its_conflict(command, tmp_path):
    broken = model("g (float[1, 4] x) => (y) <int64[2] s = {1, 5}> { y = Reshape(x, s) }")
    onnx.save(broken, fixed := tmp_path / "fixed.onnx")
    status, out, _ = command("dynamic", fixed, "--input", "x=n,4", "-o", tmp_path / "free.onnx")
    assert status == 1 and "must hold the same number of elements" in out
