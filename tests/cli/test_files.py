"""Files as they come: the right result, or one line that names the cause."""

import os
import pickle
import sys

import numpy as np
import onnx
import pytest

import shapeinfer
from tests.oracle import model, shape
from tests.places import EXAMPLES

TEXT = (EXAMPLES / "unet.onnxtxt").read_text()
BINARY = onnx.parser.parse_model(TEXT).SerializeToString()


def refusal(command, path):
    status, out, err = command(path)
    assert (status, out, err.count("\n")) == (2, "", 1)
    return err


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (BINARY[:200], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"\n<!DOCTYPE html><html></html>", "HTML"),
        (b"PK\x03\x04" + bytes(26) + b"model/data.pkl", "PyTorch"),
        (b"PK\x03\x04" + bytes(26) + b"metadata.json", "model.export("),
        (b"\x89HDF\r\n", "model.export("),
        (pickle.dumps({"weight": 1}, 2), "PyTorch"),
        (b"\x02" + bytes(7) + b"{}", "safetensors"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "TFLite"),
        (b"\x14\0\0\0ORTM" + bytes(40), ".ort"),
        (bytes(range(256)), "neither an ONNX model nor a TensorFlow graph"),
        (b"name,size\nx,3\n", "neither an ONNX model nor a TensorFlow graph"),
        (TEXT[:300].encode(), "no valid ONNX text"),
        (TEXT.replace("A U-Net", "é").encode("latin-1"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(command, tmp_path, data, cause):
    (path := tmp_path / "model.onnx").write_bytes(data)
    assert cause in refusal(command, path).removeprefix(f"shapeinfer: {path}")


@pytest.mark.parametrize("name", ["unet.onnxtxt", "keyword_spotter.pbtxt"])
@pytest.mark.parametrize("line", [1, 4])
def test_colour_codes_are_named_with_their_line(command, tmp_path, name, line):
    lines = (EXAMPLES / name).read_text().splitlines()
    lines[line - 1] = f"\x1b[32m{lines[line - 1]}\x1b[0m"
    (path := tmp_path / name).write_text("\n".join(lines))
    message = refusal(command, path)
    assert f"line {line} holds a terminal's colour code" in message
    assert "\x1b" not in message


def test_a_folder_or_an_absent_file(command, tmp_path):
    assert "it is a folder" in refusal(command, tmp_path)
    assert "No such file" in refusal(command, tmp_path / "absent.onnx")


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads any file")
def test_no_permission(command, tmp_path):
    (path := tmp_path / "model.onnx").touch(0o000)
    assert "Permission denied" in refusal(command, path)


def test_the_tensorflow_extra_is_named_where_it_is_missing(command, monkeypatch):
    for name in [
        name for name in sys.modules if "tensorboard" in name or "formats.tensorflow" in name
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "shapeinfer[tensorflow]" in refusal(command, EXAMPLES / "keyword_spotter.pbtxt")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("MODEL.ONNX", BINARY),
        ("model", BINARY),
        ("model.pb", BINARY),
        ("MODEL.ONNXTXT", TEXT.encode()),
        ("text", TEXT.encode()),
        ("model.onnxtxt", TEXT.encode("utf-8-sig")),
        ("model.onnxtxt", TEXT.replace("\n", "\r\n").encode()),
        ("model.textproto", str(onnx.ModelProto.FromString(BINARY)).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_same_model_however_it_is_saved(command, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert command(tmp_path / name, "--json") == command(EXAMPLES / "unet.onnxtxt", "--json")


RECURSIVE = """{ y = local.F (x) }
<domain: "local", opset_import: ["local" : 1]> F (v) => (w) { w = local.F (v) }"""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{ [p] y = Add (x, t) [q] t = Neg (y) }", "cycle: q -> p -> q"),
        ("{ y = Neg (nowhere) }", "reads 'nowhere', which is not defined"),
        ("{ y = Neg (x) y = Abs (x) }", "'y' is defined twice"),
        ("{ y = Concat (x, x) }", "needs the attribute 'axis'"),
        (RECURSIVE, "function 'F' calls itself"),
        ("<int64[3] dims = {1, 2}> { y = Reshape (x, dims) }", "do not fit its dims [3]"),
    ],
)
def test_a_malformed_model(command, tmp_path, body, cause):
    onnx.save(model(f"g (float[n] x) => (y) {body}", local=1), path := tmp_path / "model.onnx")
    assert cause in refusal(command, path)


def test_a_newer_opset_gets_a_note():
    result = shapeinfer.infer_shapes(model("g (float[n] x) => (y) { y = Neg (x) }", opset=999))
    assert shape(result, "y") == ["n"]
    assert "imports opset 999" in result.notes[0]


@pytest.mark.parametrize(
    ("location", "stored_at", "dims"),
    [
        ("dims.bin", "inner/dims.bin", ["n", 2, 3]),
        ("absent.bin", "inner/dims.bin", [None] * 3),
        ("../dims.bin", "dims.bin", [None] * 3),
    ],
)
def test_a_shape_stored_as_external_data(tmp_path, location, stored_at, dims):
    (tmp_path / "inner").mkdir()
    np.array([-1, 2, 3], np.int64).tofile(tmp_path / stored_at)
    proto = model("g (float[n, 6] x) => (y) { y = Reshape (x, dims) }")
    stored = proto.graph.initializer.add(name="dims", data_type=7, dims=[3], data_location=1)
    stored.external_data.add(key="location", value=location)
    (path := tmp_path / "inner" / "model.onnx").write_bytes(proto.SerializeToString())
    result = shapeinfer.infer_shapes(path)
    assert shape(result, "y") == dims
    assert all("its bytes are not at hand" in entry.cause for entry in result.unresolved)
