import os
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array, to_array

import shapeinfer
from shapeinfer.errors import WriteError
from shapeinfer.formats.atomic import write_atomically
from tests.deploying.running import assert_same_outputs, dims_in, floats, outputs_of
from tests.oracle import model

FEEDS = {"x": floats(2, 40), "flag": np.array(True)}


def weighted():
    """Weights in an initializer, in a Constant node and in a subgraph."""
    proto = model("""g (float[N, 40] x, bool flag) => (float[?, ?] y) {
        bias = Constant<value = float {0}>()
        h = Gemm(x, w, bias)
        y = If(flag) <then_branch = yes () => (float[?, ?] a) { a = MatMul(h, v) },
                      else_branch = no () => (float[?, ?] b) { b = Neg(h) }>
    }""")
    constant, _, branches = proto.graph.node
    proto.graph.initializer.append(from_array(floats(40, 30), "w"))
    constant.attribute[0].t.CopyFrom(from_array(floats(30), "layer.0/bias"))
    branches.attribute[0].g.initializer.append(from_array(floats(30, 30), "v"))
    return proto


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "in" / "model.onnx"
    path.parent.mkdir()
    options = {"location": "weights.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(weighted(), path, save_as_external_data=True, **options)
    return path


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def assert_intact(path):
    onnx.checker.check_model(path)
    assert_same_outputs(outputs_of(path, FEEDS), outputs_of(weighted(), FEEDS))


@pytest.mark.parametrize("out", ["in/model.onnx", "in/other.onnx", "above.onnx"])
def test_weights_in_reach_of_the_output_are_not_copied(external, tmp_path, out):
    before = contents(tmp_path)
    shapeinfer.infer_shapes(external).save(tmp_path / out)
    after = contents(tmp_path)
    assert set(after) == {*before, out}
    assert after["in/weights.bin"] == before["in/weights.bin"]
    assert dims_in(onnx.load(tmp_path / out).graph)["y"] == ["N", 30]
    assert_intact(tmp_path / out)


def test_weights_go_along_to_another_folder_and_overwrite_nothing(external, tmp_path):
    (folder := tmp_path / "out").mkdir()
    others = {"weights.bin": b"another model's", "new.onnx.data": b"and another's"}
    for name, data in others.items():
        (folder / name).write_bytes(data)
    for _ in range(2):
        shapeinfer.infer_shapes(external).save(folder / "new.onnx")
    external.with_name("weights.bin").unlink()
    assert set(contents(folder)) == {*others, "new.onnx", "new.onnx.1.data"}
    assert others.items() <= contents(folder).items()
    assert_intact(folder / "new.onnx")


def test_weights_in_many_files(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    options = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(weighted(), tmp_path / "a/m.onnx", save_as_external_data=True, **options)
    shapeinfer.infer_shapes(tmp_path / "a/m.onnx").save(tmp_path / "b/m.onnx")
    assert_intact(tmp_path / "b/m.onnx")


@pytest.mark.parametrize("location", ["absent.bin", "../private.bin", "{}/private.bin", "link.bin"])
def test_weights_that_are_not_in_the_folder_are_left_alone(external, tmp_path, location):
    (tmp_path / "private.bin").write_bytes(bytes(4800))
    external.with_name("link.bin").symlink_to(tmp_path / "private.bin")
    proto = weighted()
    onnx.external_data_helper.set_external_data(proto.graph.initializer[0], "unset")
    proto.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    proto.graph.initializer[0].ClearField("raw_data")
    external.write_bytes(proto.SerializeToString())
    (folder := tmp_path / "out").mkdir()
    shapeinfer.infer_shapes(external).save(folder / "new.onnx")
    assert set(contents(folder)) == {"new.onnx"}
    saved = onnx.load(folder / "new.onnx", load_external_data=False)
    assert saved.graph.initializer == proto.graph.initializer


def test_the_weights_file_is_no_output(external):
    with pytest.raises(WriteError, match="holds the model's weights"):
        shapeinfer.infer_shapes(external).save(external.with_name("weights.bin"))
    assert_intact(external)


def test_a_failed_write_leaves_no_copy_of_the_weights(external, tmp_path):
    (tmp_path / "out" / "new.onnx").mkdir(parents=True)
    with pytest.raises(WriteError, match="not a regular file"):
        shapeinfer.infer_shapes(external).save(tmp_path / "out" / "new.onnx")
    assert os.listdir(tmp_path / "out") == ["new.onnx"]


def test_text_keeps_every_bit_of_the_weights(tmp_path):
    shapeinfer.infer_shapes(weighted()).save(tmp_path / "m.onnxtxt")
    proto = onnx.parser.parse_model((tmp_path / "m.onnxtxt").read_text())
    assert dims_in(proto.graph)["h"] == ["N", 30]
    assert np.array_equal(to_array(proto.graph.initializer[0]), floats(40, 30))
    assert np.array_equal(to_array(proto.graph.node[0].attribute[0].t), floats(30))


def test_text_refers_to_external_weights(external, tmp_path):
    (tmp_path / "out").mkdir()
    shapeinfer.infer_shapes(external).save(path := tmp_path / "out" / "m.onnxtxt")
    assert_same_outputs(shapeinfer.run(path, FEEDS), outputs_of(weighted(), FEEDS), 1e-4)


def test_text_that_would_lose_weights_is_refused(tmp_path):
    proto = weighted()
    proto.graph.initializer.append(from_array(np.ones(4, ml_dtypes.int4), "packed"))
    with pytest.raises(WriteError, match="text cannot hold"):
        shapeinfer.infer_shapes(proto).save(tmp_path / "m.onnxtxt")
    assert not os.listdir(tmp_path)


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "m.onnx").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(WriteError, match="No space left"):
        write_atomically(path, b"new")
    assert contents(tmp_path) == {"m.onnx": b"old"}


def test_permissions_and_links_stay(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(b"old")
    path.chmod(0o640)
    (link := tmp_path / "link.onnx").symlink_to(path)
    write_atomically(link, b"new")
    assert link.is_symlink() and path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("out", ["missing/m.onnx", "a\0b", "x" * 300, ""])
def test_a_bad_path_is_a_write_error(external, tmp_path, monkeypatch, out):
    monkeypatch.chdir(external.parent if not out else tmp_path)
    with pytest.raises(WriteError):
        shapeinfer.infer_shapes(external).save(Path(out))
