"""The original, the annotated, the lowered and the specialised model compute the same."""

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.formats.onnx import protos
from tests.deploying.running import assert_same_outputs, dims_in, op_types, outputs_of
from tests.fuzz.cases import feeds_at as fuzzed_feeds
from tests.fuzz.cases import generate
from tests.oracle import feeds_at
from tests.places import CORPUS, EXAMPLES, needs_corpus


def assert_all_forms_agree(proto, sizes, feeds, tolerance, **options):
    expected = outputs_of(proto, feeds)
    result = shapeinfer.infer_shapes(proto, **options)
    special = shapeinfer.infer_shapes(proto, sizes=sizes, **options).specialize()
    for written in (result.to_onnx(), special):
        assert_same_outputs(outputs_of(written, feeds), expected, tolerance)
    if not result.unresolved:
        for graph in (proto, result.lower()):
            assert_same_outputs(shapeinfer.run(graph, feeds), expected, tolerance)
    return special


def assert_static(model):
    assert "Shape" not in op_types(model)
    for graph in (model.graph, *protos.graphs_below(model.graph.node)):
        for name, dims in dims_in(graph).items():
            assert all(isinstance(dim, int) for dim in dims), name


def test_random_graphs():
    compared = 0
    for proto, runs, *_ in map(generate, range(16)):
        feeds = fuzzed_feeds(proto.graph.input, runs[0])
        if _is_undisputed(proto, feeds):
            empty = [name for name in runs[0] if any(sizes[name] == 0 for sizes in runs)]
            assert_all_forms_agree(proto, runs[0], feeds, 1e-3, allow_empty=empty)
            compared += 1
    assert compared >= 10


def _is_undisputed(proto, feeds):
    """Runtimes differ at a Resize's ties, and onnxruntime's optimiser breaks a few graphs."""
    try:
        outputs_of(proto, feeds)
    except Exception:
        return False
    return "Resize" not in op_types(proto)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("heads", {"batch": 2, "seq": 5}),
        ("speech_encoder", {"batch": 2, "samples": 1000}),
        ("unet", {"batch": 1, "height": 32, "width": 16}),
    ],
)
def test_the_examples(name, sizes):
    proto = onnx.parser.parse_model((EXAMPLES / f"{name}.onnxtxt").read_text())
    feeds = feeds_at(shapeinfer.infer_shapes(proto), sizes)
    assert_static(assert_all_forms_agree(proto, sizes, feeds, 1e-3))


@needs_corpus
@pytest.mark.parametrize("name", ["keras_rnn_loop", "gpt2-kv-legacy", "unet-legacy"])
def test_a_real_model_with_every_symbol_set_is_static(name):
    path = CORPUS / "onnx" / f"{name}.onnx"
    symbols = shapeinfer.infer_shapes(path).symbols
    sizes = {name: 16 for name, symbol in symbols.items() if symbol.kind == "input"}
    assert_static(shapeinfer.infer_shapes(path, sizes=sizes).specialize())


def test_minilm_with_its_real_weights():
    hub = pytest.importorskip("huggingface_hub")
    path = hub.try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    if not isinstance(path, str):
        pytest.skip("Xenova/all-MiniLM-L6-v2 is not in the local cache")
    tokens = np.random.default_rng(0).integers(1000, 30000, (2, 9))
    mask = np.tri(2, 9, 6, np.int64)
    feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 1 - mask}
    sizes = {"batch_size": 2, "sequence_length": 9}
    assert_static(assert_all_forms_agree(onnx.load(path), sizes, feeds, 1e-4))
