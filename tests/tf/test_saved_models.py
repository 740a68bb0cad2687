"""SavedModels that are built by hand, so that these run without TensorFlow."""

import os
import struct

import numpy as np
import pytest

import shapeinfer
from shapeinfer.errors import OptionError, WriteError
from tests.oracle import shape
from tests.places import CORPUS, EXAMPLES, needs_corpus
from tests.tf.build import FLOAT, INT64, STRING, Nodes

X = np.array([[1, 2]], np.float32)


def block(entries, compressed=False):
    data = b"".join(bytes([0, len(key), len(value)]) + key + value for key, value in entries)
    data += struct.pack("<II", 0, 1)
    if compressed:
        data = bytes(pytest.importorskip("cramjam").snappy.compress_raw(data))
    return data + bytes([compressed, 0, 0, 0, 0])


def write_checkpoint(folder, compressed):
    """The variable `w` holds 3 and 4."""
    rows = block([(b"", b"\x08\x01"), (b"w", b"\x28\x08")], compressed)
    index = block([(b"x", bytes([0, len(rows) - 5]))], compressed)
    footer = bytes([0, 0, len(rows), len(index) - 5]).ljust(48, b"\0")
    (folder / "variables").mkdir(parents=True)
    (folder / "variables/variables.index").write_bytes(rows + index + footer)
    (folder / "variables/variables.data-00000-of-00001").write_bytes(struct.pack("<2f", 3, 4))


def keras_like(folder, suffix="", compressed=False):
    """A model of two layers in a function, with the signatures `serving_default` and `plain`."""
    from shapeinfer.formats.tensorflow.messages import SavedModelFile

    g, dense, act = Nodes(), f"net{suffix}/dense{suffix}", f"net{suffix}/act{suffix}"
    f = g.function("call", ["x", "w"], [f"{act}/Neg:y:0"])
    f.add(f"{dense}/ReadVariableOp", "ReadVariableOp", "w", dtype=FLOAT)
    f.add(f"{dense}/Mul", "Mul", "x", f"{dense}/ReadVariableOp:value:0")
    f.add(f"{dense}/Abs", "Abs", f"{dense}/Mul:z:0")
    f.add(f"{act}/Neg", "Neg", f"{dense}/Abs:y:0")
    handle = g.add("dense/kernel", "VarHandleOp", dtype=FLOAT, shape=[2])
    g.add("Call", "StatefulPartitionedCall", g.input("serving_x", [None, 2]), handle, f="call")
    g.add("Copy", "Identity", "serving_x")
    g.add("names", "Const")
    g["names"].attr["value"].tensor.dtype = STRING
    g["names"].attr["value"].tensor.string_val.append(b"w")
    g.add("assign", "AssignVariableOp", handle, g.add("restore", "RestoreV2", "names", "names"))
    model = SavedModelFile()
    signatures = model.meta_graphs.add(graph_def=g.proto).signature_def
    for name, key, output in (("serving_default", "scores", "Call"), ("plain", "image", "Copy")):
        port = signatures[name].inputs["image"]
        port.name, port.dtype = "serving_x:0", FLOAT
        port.tensor_shape.CopyFrom(g["serving_x"].attr["shape"].shape)
        signatures[name].outputs[key].name = f"{output}:0"
    write_checkpoint(folder, compressed)
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


@pytest.mark.parametrize("suffix", ["", "_1"])
def test_layers_and_keys_have_short_names(tmp_path, command, suffix):
    result = shapeinfer.infer_shapes(keras_like(tmp_path, suffix), inputs={"image": ["n", 2]})
    shown = [nickname for nickname in result.graph.nicknames.values() if nickname]
    assert shown == ["image", "scores", "dense", "act"]
    assert result.graph.nicknames[f"Call/net{suffix}/dense{suffix}/Abs:0"] == "dense"
    assert str(result["dense"]) == str(result["scores"]) == "float32[n, 2]"
    assert list(result.to_dict()["tensors"]) == ["serving_x:0", "dense/kernel:0", "Call:0"]
    screen = command(tmp_path, "--all")[1]
    assert "  image  float32[image_dim0, 2]" in screen
    assert "image is serving_x:0, scores is Call:0" in screen
    assert f"  dense{suffix}/Mul:0  " in screen
    assert str(result[f"dense{suffix}/Mul:0"]) == "float32[n, 2]"


def test_a_signature_is_chosen_by_name(tmp_path):
    result = shapeinfer.infer_shapes(keras_like(tmp_path), signature="plain")
    assert result.graph.nicknames == {"serving_x:0": "image", "Copy:0": "outputs/image"}
    assert "plain" in shapeinfer.infer_shapes(tmp_path).notes[-1]
    with pytest.raises(OptionError, match="did you mean 'plain'"):
        shapeinfer.infer_shapes(tmp_path, signature="plane")
    with pytest.raises(OptionError, match="only a SavedModel"):
        shapeinfer.infer_shapes(EXAMPLES / "keyword_spotter.pbtxt", signature="plain")


@pytest.mark.parametrize("compressed", [False, True])
def test_variables_come_from_the_checkpoint(tmp_path, compressed):
    keras_like(tmp_path, compressed=compressed)
    assert shapeinfer.run(tmp_path, {"image": X})["Call:0"].tolist() == [[-3, -8]]


@pytest.mark.parametrize("out", ["in", "in/saved_model.pb", "out", "out/saved_model.pbtxt"])
def test_a_saved_model_is_written_with_its_variables(tmp_path, monkeypatch, out):
    keras_like(tmp_path / "in")
    monkeypatch.chdir(tmp_path)
    result = shapeinfer.infer_shapes("in", inputs={"image": [1, 2]})
    monkeypatch.chdir("/")
    for _ in range(2):
        result.save(tmp_path / out)
    for folder in ("in", out.partition("/")[0]):
        assert shapeinfer.run(tmp_path / folder, {"image": X})["Call:0"].tolist() == [[-3, -8]]
    written = shapeinfer.infer_shapes(tmp_path / out).graph
    assert written.stored["Call:0"].shape == (1, 2)
    shared = next(node for node in written.source.graph_def.node if node.name == "serving_x")
    assert [dim.size for dim in shared.attr["shape"].shape.dim] == [-1, 2]


def test_the_variables_of_another_model_stay(tmp_path):
    result = shapeinfer.infer_shapes(keras_like(tmp_path / "in"))
    other = keras_like(tmp_path / "out") / "variables/variables.data-00000-of-00001"
    other.write_bytes(bytes(8))
    with pytest.raises(WriteError, match="belongs to another model"):
        result.save(tmp_path / "out")
    assert other.read_bytes() == bytes(8)


def test_an_interrupted_write_leaves_no_folder(tmp_path, monkeypatch):
    result, calls = shapeinfer.infer_shapes(keras_like(tmp_path / "in")), []

    def interrupt_the_last(_):
        calls.append(_)
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt_the_last)
    with pytest.raises(KeyboardInterrupt):
        result.save(tmp_path / "out")
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize("suffix", [".PBTXT", ".textproto"])
def test_a_text_suffix_gets_text(tmp_path, suffix):
    shapeinfer.infer_shapes(EXAMPLES / "keyword_spotter.pbtxt").save(
        path := tmp_path / f"g{suffix}"
    )
    assert path.read_text().startswith("node {")


def test_a_function_finds_each_parsed_feature():
    g = Nodes()
    parts = ["dense_values:1", "sparse_values:1", "sparse_indices:0", "ragged_row_splits:0"]
    f = g.function("parse", ["x"], [f"p:{part}" for part in parts])
    attrs = f[f.add("p", "ParseExampleV2", "x")].attr
    lists = {"sparse_types": [FLOAT, STRING], "Tdense": [FLOAT, INT64]}
    for name, codes in (
        lists | {"ragged_value_types": [FLOAT], "ragged_split_types": [INT64]}
    ).items():
        attrs[name].list.type.extend(codes)
    for size in (3, 5):
        attrs["dense_shapes"].list.shape.add().dim.add(size=size)
    g.add("y", "PartitionedCall", g.input("x", [None], STRING), f="parse")
    result = shapeinfer.infer_shapes(g.proto, inputs={"x": ["b"]})
    dense, values, places, bounds = (result[f"y:{number}"] for number in range(4))
    assert (str(dense), str(bounds)) == ("int64[b, 5]", "int64[b + 1]")
    assert [risk.nodes for risk in result.risks] == [["y/p"]]
    assert (values.dtype, values.rank, places.shape[1]) == (object, 1, 2)


def test_split_strings_keep_the_batch():
    g = Nodes()
    g.add("split", "StringSplitV2", g.input("x", [None], STRING), g.input("gap", [], STRING))
    g.add("y", "SparseToDense", "split:0", "split:2", "split:1", "gap")
    result = shapeinfer.infer_shapes(g.proto, inputs={"x": ["b"]})
    rows, columns = shape(result, "y:0")
    assert rows == "b" and result.symbols[columns].kind == "data"


@needs_corpus
def test_a_conflict_speaks_in_short_names(command):
    status, screen, _ = command(CORPUS / "saved_models/unet", "--input", "image=1,250,256,3")
    conflict = screen.partition("Conflicts")[2].partition("Notes")[0]
    assert status == 1
    assert "image_dim1 = 248 or 256" in conflict
    assert [word for word in ("serving_", "Partitioned", "functional") if word in conflict] == []


@pytest.mark.parametrize("option", ["--set=other=3", "--accepts=other>3", "--assume=image_dim0<0"])
def test_an_error_about_an_option_speaks_in_short_names(tmp_path, command, option):
    status, _, error = command(keras_like(tmp_path, ""), option)
    assert status == 2
    assert "image_dim0" in error and "serving" not in error


@needs_corpus
def test_the_sizes_to_fix_for_a_memory_search_have_short_names(command):
    error = command("cost", CORPUS / "saved_models/unet", "--memory", "1g")[2]
    assert "fix some of image_dim0, image_dim1, image_dim2 with" in error
