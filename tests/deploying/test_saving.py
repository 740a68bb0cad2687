import os
import signal
import subprocess
import sys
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
from tests.places import EXAMPLES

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


def cached(external, tmp_path):
    """The layout of the Hugging Face cache: both files are links into one folder of hashes."""
    (tmp_path / "blobs").mkdir()
    # onnxruntime follows no link for a subgraph's weights, so those stay in the model.
    onnx.save(
        weighted(),
        external,
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=4000,
    )
    for file, blob in ((external, "1f"), (external.with_name("weights.bin"), "2e")):
        file.rename(tmp_path / "blobs" / blob)
        file.symlink_to(f"../blobs/{blob}")
    return external


def assert_runs(*paths):
    for path in paths:
        assert_same_outputs(outputs_of(path, FEEDS), outputs_of(weighted(), FEEDS))


@pytest.mark.parametrize(
    ("out", "copies"),
    [("in/model.onnx", 0), ("in/other.onnx", 1), ("above.onnx", 0), ("out/model.onnx", 1)],
)
def test_a_model_in_a_cache(command, external, tmp_path, out, copies):
    path = cached(external, tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/weights.bin").write_bytes(bytes(10_000))
    assert_same_outputs(shapeinfer.run(path, FEEDS), outputs_of(weighted(), FEEDS), 1e-4)
    assert command("validate", path, "--backend", "onnxruntime")[0] == 0
    shapeinfer.infer_shapes(path).save(tmp_path / out)
    assert_runs(path, tmp_path / out)
    assert len(list(tmp_path.rglob("*.data"))) == copies
    assert sorted(os.listdir(tmp_path / "blobs")) == ["1f", "2e"]


@pytest.mark.parametrize("target", ["in/model.onnx", "old/model.onnx", "old/absent.onnx"])
@pytest.mark.parametrize("taken", [False, True])
def test_an_output_that_is_a_link_loads_by_both_names(external, tmp_path, target, taken):
    for folder in ("serve", "old"):
        (tmp_path / folder).mkdir()
    (tmp_path / "old/model.onnx").touch()
    if taken:
        (tmp_path / "serve/weights.bin").write_bytes(bytes(10_000))
    (link := tmp_path / "serve/current.onnx").symlink_to(f"../{target}")
    shapeinfer.infer_shapes(external).save(link)
    assert link.is_symlink()
    assert_runs(link, tmp_path / target, external)
    assert not taken or (tmp_path / "serve/weights.bin").read_bytes() == bytes(10_000)


def test_a_change_of_directory_keeps_the_weights(external, tmp_path, monkeypatch):
    monkeypatch.chdir(external.parent)
    result = shapeinfer.infer_shapes("model.onnx")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/weights.bin").write_bytes(bytes(10_000))
    monkeypatch.chdir(tmp_path / "out")
    result.save("new.onnx")
    assert_intact(tmp_path / "out/new.onnx")


def test_outputs_in_one_folder_share_equal_weights_only(external, tmp_path):
    (folder := tmp_path / "out").mkdir()
    for name in ("prefill", "decode"):
        shapeinfer.infer_shapes(external).save(folder / f"{name}.onnx")
    assert set(contents(folder)) == {"prefill.onnx", "decode.onnx", "prefill.onnx.data"}
    weights = external.with_name("weights.bin")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    shapeinfer.infer_shapes(external).save(folder / "prefill.onnx")
    assert (folder / "prefill.onnx.1.data").read_bytes() == weights.read_bytes()
    assert_intact(folder / "decode.onnx")


@pytest.mark.parametrize("suffix", [".onnxtext", ".textproto", ".pbtxt", ".txtpb", ".json"])
def test_the_suffix_decides_the_format(tmp_path, suffix):
    proto = weighted()
    proto.graph.node[1].attribute.append(onnx.helper.make_attribute("alpha", 1 / 3))
    shapeinfer.infer_shapes(proto).save(path := tmp_path / f"m{suffix}")
    assert_same_outputs(outputs_of(onnx.load(path), FEEDS), outputs_of(proto, FEEDS))
    assert str(shapeinfer.infer_shapes(path)["y"]) == "float32[N, 30]"


SIGNALLED = """
import os, pathlib, signal, sys
from shapeinfer.formats.atomic import write_atomically
folder, left = pathlib.Path(sys.argv[1]), [int(sys.argv[3])]
def fsync(_):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), int(sys.argv[2]))
os.fsync = fsync
signal.signal(signal.SIGINT, signal.default_int_handler)
write_atomically(folder / "m.onnx", b"new", {folder / "m.onnx.data": folder / "m.onnx"})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs files without a name")
@pytest.mark.parametrize(("name", "at_file"), [("SIGINT", 2), ("SIGTERM", 2), ("SIGKILL", 1)])
def test_a_signal_leaves_no_stray_file(tmp_path, name, at_file):
    (tmp_path / "m.onnx").write_bytes(b"old")
    number = signal.Signals[name].value
    script = [sys.executable, "-c", SIGNALLED, tmp_path, str(number), str(at_file)]
    assert subprocess.run(script, capture_output=True).returncode == -number
    assert os.listdir(tmp_path) == ["m.onnx"] and (tmp_path / "m.onnx").read_bytes() == b"old"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a full device")
def test_a_report_on_a_full_disk():
    with open("/dev/full", "w") as full:
        script = [sys.executable, "-m", "shapeinfer", EXAMPLES / "unet.onnxtxt"]
        done = subprocess.run(script, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "shapeinfer: cannot write the report: No space left on device\n"
