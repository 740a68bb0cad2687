import inspect
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quant_pre_process, quantize_dynamic
from onnxruntime.tools import symbolic_shape_infer as original
from onnxruntime.transformers import optimizer, shape_infer_helper

from shapeinfer.compat.onnxruntime import SymbolicShapeInference, installed
from shapeinfer.compat.onnxruntime import SymbolicShapeInferenceHelper as Helper
from shapeinfer.compat.onnxruntime.__main__ import main
from tests.compat import models
from tests.compat.models import dims, encoder, encoder_feeds, merged_decoder, run
from tests.oracle import model
from tests.places import ROOT, needs

infer_shapes = SymbolicShapeInference.infer_shapes
INCOMPLETE = "Incomplete symbolic shape inference"
CUSTOM = model("g (float[n] x) => (y) { s = Neg(x) t = acme.Frob(s) y = Relu(t) }", acme=1)
BROADCAST = model("g (float[a] x, float[b] z) => (y) { y = Add(x, z) }")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    """The original leaves a file behind where it fails."""
    monkeypatch.chdir(tmp_path)


def decoder_feeds(past, use_cache):
    random = np.random.default_rng(0)
    x, cache = (random.standard_normal((2, n, 16), np.float32) for n in (3, past))
    return {"x": x, "cache": cache, "use_cache": np.array([use_cache])}


@pytest.mark.parametrize("name", ["__init__", "infer_shapes"])
def test_the_signatures_are_the_originals(name):
    def parameters(cls, name):
        return [
            (p.name, p.default) for p in inspect.signature(getattr(cls, name)).parameters.values()
        ]

    assert parameters(SymbolicShapeInference, name) == parameters(
        original.SymbolicShapeInference, name
    )
    for method in (name, "infer", "get_edge_shape", "compare_shape"):
        theirs = shape_infer_helper.SymbolicShapeInferenceHelper
        assert parameters(Helper, method) == parameters(theirs, method)


def test_absent_weights_are_no_error():
    proto = models.with_absent_weight()
    assert dims(infer_shapes(proto, 2**31 - 1, False, False, 0).graph, "y") == ["n", 50]
    assert proto == models.with_absent_weight()


def test_an_old_opset_gives_none():
    assert infer_shapes(model("g (float[n] x) => (y) { y = Relu(x) }", opset=6)) is None


def test_nothing_is_merged_without_proof():
    inferred = infer_shapes(BROADCAST, auto_merge=True)
    assert inferred.graph.input == BROADCAST.graph.input
    assert dims(inferred.graph, "y") not in (["a"], ["b"])


def test_what_cannot_be_inferred_raises_and_writes_nothing(tmp_path):
    clash = model("g (float[2] x, float[3] z) => (y) { y = Add(x, z) }")
    for proto, culprit in ((CUSTOM, "acme.Frob"), (clash, "Add")):
        with pytest.raises(Exception, match=f"(?s){INCOMPLETE}.*{culprit}"):
            infer_shapes(proto)
    assert not list(tmp_path.iterdir())


def test_no_rank_is_guessed(caplog):
    graph = infer_shapes(CUSTOM, guess_output_rank=True, verbose=1).graph
    assert (dims(graph, "s"), dims(graph, "t")) == (["n"], None)
    assert "acme.Frob" in caplog.text


def test_int_max_means_to_the_end():
    proto = model("""g (float[n] x) => (y) <int64[1] a = {0}, int64[1] z = {99999}> {
        y = Slice(x, a, z)
    }""")
    assert dims(infer_shapes(proto).graph, "y") == ["min(n, 99999)"]
    assert dims(infer_shapes(proto, 99999).graph, "y") == ["n"]


def test_the_helper_takes_the_sizes_that_the_model_has_and_accepts():
    helper = Helper(encoder())
    assert helper.infer({"batch": 4, "seq_len": 7})
    assert helper.get_edge_shape("scores") == [4, 2, "seq", "seq"]
    assert helper.get_edge_shape("gamma") == [16] and helper.get_edge_shape("nothing") is None
    assert helper.known_vi_["places"].type.tensor_type.elem_type == onnx.TensorProto.INT64
    assert helper.compare_shape("x", "y") and not helper.compare_shape("q", "k")
    with pytest.raises(Exception, match="nothing"):
        helper.compare_shape("x", "nothing")
    assert helper.infer({"seq": models.POSITIONS + 1})
    assert helper.get_edge_shape("y") == ["batch", models.POSITIONS + 1, 16]
    assert not Helper(CUSTOM).infer({})


def test_the_helper_reads_a_model_in_the_midst_of_a_fusion():
    proto = model("""g (float[n, 4] x) => (y) {
        y = Neg(fused)
        dead = Relu(removed)
        deader = Relu(dead)
        fused = com.microsoft.Gelu(x)
    }""")
    helper = Helper(proto)
    assert helper.infer({}) and helper.get_edge_shape("y") == ["n", 4]
    assert len(proto.graph.node) == 4


def test_unknown_dims_never_compare_equal():
    proto = model("""g (seq(float[?]) rows) => (a, b) <int64 first = {0}, int64 second = {1}> {
        a = SequenceAt(rows, first)
        b = SequenceAt(rows, second)
    }""")
    helper = Helper(proto)
    assert helper.infer({}) and not helper.compare_shape("a", "b")


def test_names_that_branches_share_are_equal_only_if_they_are_in_each():
    helper = Helper(merged_decoder())
    assert helper.infer({})
    assert helper.get_edge_shape("mixed") == ["batch", "seq", 16]
    assert not helper.compare_shape("keys", "new")
    assert helper.get_edge_shape("keys")[1] == helper.get_edge_shape("turned")[2]


def test_the_quantiser_gets_past_what_stops_its_own_inference():
    """Positions that are sliced from a table, and broadcast: as in stock BERT exports."""
    onnx.save(encoder(), "in.onnx")
    with installed():
        quant_pre_process("in.onnx", "ready.onnx")
    assert dims(onnx.load("ready.onnx").graph, "embedded") == ["batch", "seq", 16]
    quantize_dynamic("ready.onnx", "small.onnx")
    feeds = encoder_feeds(2, 5)
    np.testing.assert_allclose(run("ready.onnx", feeds), run("in.onnx", feeds), atol=1e-5)
    assert "MatMulInteger" in {node.op_type for node in onnx.load("small.onnx").graph.node}
    assert run("small.onnx", feeds)[0].shape == (2, 5, 16)
    with pytest.raises(Exception, match=f"^{INCOMPLETE}$"):
        quant_pre_process("in.onnx", "ready.onnx")


def test_the_quantiser_takes_a_merged_decoder():
    onnx.save(merged_decoder(), "in.onnx")
    with installed():
        quant_pre_process("in.onnx", "ready.onnx")
    for feeds in (decoder_feeds(0, False), decoder_feeds(0, True), decoder_feeds(4, True)):
        for got, expected in zip(run("ready.onnx", feeds), run("in.onnx", feeds), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("build", "feeds", "fusion"),
    [
        (encoder, encoder_feeds(2, 5), "Attention"),
        pytest.param(
            lambda: merged_decoder(False),
            decoder_feeds(4, True),
            "SkipLayerNormalization",
            marks=needs("onnxruntime", "1.32"),  # 1.21 moves fused nodes out of their branch
        ),
    ],
)
def test_the_optimiser_fuses_at_least_as_much(build, feeds, fusion):
    def optimised():
        return optimizer.optimize_model(build(), "bert", models.HEADS, models.WIDTH, opt_level=0)

    theirs = optimised().get_fused_operator_statistics()
    with installed():
        fused = optimised()
    assert isinstance(fused.shape_infer_helper, Helper) and fused.enable_shape_infer
    ours = fused.get_fused_operator_statistics()
    assert ours[fusion] and ours["SkipLayerNormalization"] >= theirs["SkipLayerNormalization"]
    assert sum(ours.values()) >= sum(theirs.values())
    fused.save_model_to_file("fused.onnx")
    np.testing.assert_allclose(run("fused.onnx", feeds)[0], run(build(), feeds)[0], atol=1e-4)


def test_all_is_put_back_also_in_modules_that_were_imported_meanwhile():
    script = """if True:
        import sys
        from shapeinfer.compat.onnxruntime import SymbolicShapeInference, installed

        def users():
            names = ("SymbolicShapeInference", "SymbolicShapeInferenceHelper")
            return {
                name for name, module in list(sys.modules.items()) for each in names
                if "shapeinfer" in repr(vars(module).get(each)) and "shapeinfer" not in name
            }

        try:
            with installed():
                import convert_to_packing_mode
                with installed():
                    pass
                assert {"convert_to_packing_mode", "shape_infer_helper"} <= users(), users()
                raise KeyError
        except KeyError:
            assert users() == {"__main__"}, users()
    """
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_the_command_has_the_original_flags():
    command = [sys.executable, "-m", "shapeinfer.compat.onnxruntime", "--help"]
    ours = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    theirs = re.findall(r'"(--\w+)"', inspect.getsource(original.parse_arguments))
    assert len(theirs) >= 10 and set(theirs) <= set(ours.split())


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        ("--auto_merge --guess_output_rank --int_max 1000 --verbose 1", set()),
        ("--save_as_external_data", {"word_table", "place_table"}),
        ("--save_as_external_data --all_tensors_to_one_file", {"m.onnx.data"}),
        ("--save_as_external_data --all_tensors_to_one_file --external_data_location w", {"w"}),
    ],
)
def test_the_command_writes_the_weights_as_asked(flags, files, tmp_path):
    onnx.save(encoder(), "in.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "out").mkdir()
    words = f"--input in.onnx --output out/m.onnx --external_data_size_threshold 2000 {flags}"
    assert main(words.split()) == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"m.onnx", *files}
    assert dims(onnx.load("out/m.onnx").graph, "places") == [1, "seq"]
    feeds = encoder_feeds(2, 5)
    np.testing.assert_allclose(run("out/m.onnx", feeds), run("in.onnx", feeds), atol=1e-5)


def test_the_command_keeps_absent_weights_and_fails_plainly(tmp_path, capsys):
    (tmp_path / "in.onnx").write_bytes(models.with_absent_weight().SerializeToString())
    assert main(["--input", "in.onnx", "--output", "out.onnx", "--save_as_external_data"]) == 0
    written = onnx.load("out.onnx", load_external_data=False)
    assert written.graph.initializer == models.with_absent_weight().graph.initializer
    onnx.save(CUSTOM, "custom.onnx")
    for name, message in (("custom.onnx", INCOMPLETE), ("missing.onnx", "cannot read")):
        assert main(["--input", name, "--output", "never.onnx"]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "never.onnx").exists()
