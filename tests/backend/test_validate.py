import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.backend.validation import BACKENDS
from shapeinfer.errors import KernelError, LimitError, OptionError
from shapeinfer.graph import INT64
from shapeinfer.graph.facts import pack
from shapeinfer.ops.sources import Identity
from tests.oracle import model

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
PATCHES = model("""g (float[batch, h] x) => (y) <int64[3] shape = {0, -1, 16}> {
    y = Reshape(x, shape)
}""")
on_both = pytest.mark.parametrize("backend", BACKENDS)


def passed(graph, **options):
    """The sizes of each run, all of which must pass on their first data."""
    report = shapeinfer.validate(graph, **options)
    assert report.ok, report
    assert not [note for note in report.notes if "plainer" in note]
    return [run.sizes for run in report.runs]


def with_weight(proto, name, shape, data_type=onnx.TensorProto.FLOAT):
    """The model with a weight whose file is absent."""
    weight = proto.graph.initializer.add(name=name, dims=shape, data_type=data_type)
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="weights.bin")
    return proto


def graph_of(op):
    graph = shapeinfer.Graph()
    wrong = graph.add(op, [graph.input("x", "float32", ["n"])], "y", name="culprit")
    graph.outputs = [graph.add(Identity(), [wrong], "z")]
    return graph


@dataclass(frozen=True)
class Claiming(shapeinfer.Op):
    """An op whose rule and kernel are given apart, so that they can disagree."""

    rule: object
    kernel: object

    def rules(self, s, x, y):
        self.rule(s, x.shape[0], y)

    def eval(self, x):
        return self.kernel(x)


def floats(*dims):
    return shapeinfer.Fact(np.dtype("float32"), dims)


@pytest.mark.parametrize(
    ("kind", "rule", "kernel"),
    [
        ("shape", lambda s, n, y: s.equals(y, floats(n // 2)), lambda x: x[::2]),
        ("shape", lambda s, n, y: s.equals(y, floats(n)), lambda x: x[None]),
        ("dtype", lambda s, n, y: s.equals(y, floats(n)), lambda x: x > 0),
        ("container", lambda s, n, y: s.equals(y, floats(n)), lambda x: [x]),
        ("bounds", lambda s, n, y: s.equals(y, floats(s.data_dim(at_most=n - 1))), lambda x: x),
        ("bounds", lambda s, n, y: s.equals(y, floats(s.data_dim(at_least=2))), lambda x: x),
        (
            "value",
            lambda s, n, y: s.equals(y, shapeinfer.Fact(INT64, (1,), pack([n], (1,), INT64))),
            lambda x: np.array([len(x) + 1]),
        ),
    ],
)
def test_a_wrong_rule_fails_at_its_own_node_only(kind, rule, kernel):
    report = shapeinfer.validate(graph_of(Claiming(rule, kernel)))
    assert not report.ok
    found = {(m.kind, m.node, m.tensor) for run in report.runs for m in run.mismatches}
    assert found == {(kind, "culprit", "y")}


def test_a_missing_requirement_is_reported():
    op = Claiming(lambda s, n, y: s.equals(y, floats(n // 2, 2)), lambda x: x.reshape(-1, 2))
    report = shapeinfer.validate(graph_of(op))
    assert not report.ok
    for run in report.runs:
        refusals = [(m.kind, m.node) for m in run.mismatches]
        assert refusals == [("refused", "culprit")] * (run.sizes["n"] % 2)


def test_a_missing_kernel_fails_by_name():
    report = shapeinfer.validate(model("g (float[n] x) => (y) { y = acme.Frob(x) }", acme=1))
    assert not report.ok
    assert "acme.Frob has no numpy kernel" in report.runs[0].mismatches[0].message


def test_a_model_with_a_conflict_is_not_run():
    report = shapeinfer.validate(model("g (float[2] x, float[3] y) => (z) { z = Add(x, y) }"))
    assert (report.ok, report.runs, len(report.conflicts)) == (False, [], 1)


@on_both
def test_sizes_start_at_the_smallest_and_differ(backend):
    report = shapeinfer.validate(PATCHES, backend=backend)
    sizes = [run.sizes for run in report.runs]
    assert report.ok and {run.checked for run in report.runs} == {2}
    assert sizes[0] == {"batch": 1, "h": 16}
    assert len({s["batch"] for s in sizes[:4]}) == len({s["h"] for s in sizes[:4]}) == 4
    assert all(s["h"] % 16 == 0 for s in sizes)
    assert report == shapeinfer.validate(PATCHES, backend=backend)


def test_options_bind_the_sizes():
    sizes = passed(PATCHES, sizes={"batch": 3}, assume=["h > 40", "h < 70"])
    assert sizes == [{"batch": 3, "h": 48}, {"batch": 3, "h": 64}]
    relu = model("g (float[n] x) => (y) { y = Relu(x) }")
    assert passed(relu, allow_empty=["n"])[0] == {"n": 0}


@on_both
def test_given_inputs_replace_the_declared_ones(backend):
    proto = model("g (float[1, 3] x) => (float[1, 3] y) { y = Relu(x) }")
    assert len(passed(proto, backend=backend, inputs={"x": ["n", 3]})) >= 4


def test_products_of_sizes_are_met():
    proto = model("g (float[a, b] x) => (y) <int64[1] s = {36}> { y = Reshape(x, s) }")
    sizes = passed(proto)
    assert len(sizes) >= 4 and all(s["a"] * s["b"] == 36 for s in sizes)


def test_some_run_passes_the_stride():
    proto = model("""g (float[n] x) => (y) <int64[1] a = {0}, int64[1] z = {9223372036854775807},
        int64[1] step = {100}> { y = Slice(x, a, z, a, step) }""")
    assert max(s["n"] for s in passed(proto)) > 100


@on_both
def test_indices_stay_within_the_smallest_table(backend):
    proto = model("""g (int64[n, 50] ids) => (a, b) <float[3] small = {1, 2, 3}> {
        narrow = Cast<to = 6>(ids)
        a = Gather(large, narrow)
        b = Gather(small, ids)
    }""")
    passed(with_weight(proto, "large", [5000, 8]), backend=backend)


@on_both
def test_inputs_that_steer_shapes_get_values_that_run(backend):
    proto = model("""g (float[n, 6] x, int64[2] shape, int64[1] k) => (y, top, at) {
        y = Reshape(x, shape)
        top, at = TopK(x, k)
    }""")
    assert len(passed(proto, backend=backend)) >= 4


@on_both
def test_a_scalar_takes_the_value_that_it_is_compared_with(backend):
    proto = model("""g (float[n] x, int64 rate) => (y)
        <int64 usual = {16000}, int64[2] rows = {-1, 50}, int64[2] triples = {-1, 3}> {
        same = Equal(rate, usual)
        y = If(same) <then_branch = t () => (a) { a = Reshape(x, rows) },
                      else_branch = e () => (b) { b = Reshape(x, triples) }>
    }""")
    lengths = [s["n"] for s in passed(proto, backend=backend)]
    assert lengths[:2] == [3, 50]


def test_plainer_data_is_tried_and_noted():
    proto = model("""g (float[n, 40] x) => (y) <float[2] table = {1, 2}, float far = {1.5}> {
        scaled = Mul(x, far)
        at = Cast<to = 7>(scaled)
        y = Gather(table, at)
    }""")
    report = shapeinfer.validate(proto)
    assert report.ok and "plainer data" in report.notes[0]


def test_an_index_that_the_graph_looks_for_is_tried():
    proto = model("""g (int64[n] ids) => (y) <int64 end = {777}, int64 last = {-1}> {
        rows = Gather(table, ids)
        is_end = Equal(ids, end)
        ends = Compress<axis = 0>(rows, is_end)
        y = Gather(ends, last)
    }""")
    assert shapeinfer.validate(with_weight(proto, "table", [5000, 8])).ok


@on_both
def test_absent_weights_are_filled_and_noted(backend):
    proto = with_weight(model("g (float[n, 40] x) => (y) { y = MatMul(x, w) }"), "w", [40, 50])
    report = shapeinfer.validate(proto, backend=backend)
    assert report.ok and "absent" in report.notes[0]
    with pytest.raises(KernelError, match="'w' are in a file that is absent"):
        shapeinfer.run(proto, {"x": np.ones((1, 40), np.float32)})


@on_both
def test_weights_beside_the_model_are_read(backend, tmp_path):
    proto = with_weight(model("g (float[n, 40] x) => (y) { y = MatMul(x, w) }"), "w", [40, 50])
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    (tmp_path / "weights.bin").write_bytes(bytes(4 * 40 * 50))
    report = shapeinfer.validate(tmp_path / "m.onnx", backend=backend)
    assert report.ok and not report.notes


@on_both
def test_sequences_strings_and_narrow_floats(backend):
    proto = model("""g (seq(float[3]) xs, string[n] s) => (y, t) {
        y = SequenceLength(xs)
        t = Identity(s)
    }""")
    passed(proto, backend=backend)
    proto = model("g (bfloat16[n] x) => (z) { y = Cast<to = 1>(x) z = Cast<to = 17>(y) }")
    passed(proto, backend=backend)


def test_feeds_fix_the_sizes_that_they_show():
    proto = model("""g (float["a + b"] x, float[a] y, float[b] z) => (o) {
        o = Concat<axis = 0>(x, y, z)
    }""")
    sizes = passed(proto, feeds={"x": np.ones(7, np.float32)})
    assert len(sizes) > 1 and all(s["a"] + s["b"] == 7 for s in sizes)
    feeds = {name: np.ones(size, np.float32) for name, size in zip("xyz", (7, 3, 4))}
    assert passed(proto, feeds=feeds) == [{"a": 3, "b": 4}]
    with pytest.raises(OptionError, match="the feed of 'x' has size 9 for the dim a \\+ b"):
        shapeinfer.validate(proto, feeds=feeds | {"x": np.ones(9, np.float32)})


@pytest.mark.parametrize(("shape", "broken"), [((1, 20), "h % 16 == 0"), ((0, 16), "batch >= 1")])
def test_feeds_outside_the_facts_are_refused(shape, broken):
    with pytest.raises(OptionError, match=broken):
        shapeinfer.validate(PATCHES, feeds={"x": np.ones(shape, np.float32)})


def test_what_cannot_be_validated_is_said_plainly(monkeypatch):
    with pytest.raises(OptionError, match="shape of input 'x' is unknown"):
        shapeinfer.validate(model("g (float[] x) => (y) { y = Relu(x) }"))
    with pytest.raises(LimitError, match="even the smallest run"):
        shapeinfer.validate(model("g (float[1000000, 1000000] x) => (y) { y = Relu(x) }"))
    with pytest.raises(OptionError, match="must be numpy or onnxruntime"):
        shapeinfer.validate(PATCHES, backend="torch")
    with pytest.raises(OptionError, match="ONNX models only"):
        shapeinfer.validate(graph_of(Identity()), backend="onnxruntime")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(OptionError, match="pip install onnxruntime"):
        shapeinfer.validate(PATCHES, backend="onnxruntime")


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is absent")
@pytest.mark.parametrize(
    "name",
    [
        "onnx/bilstm-legacy.onnx",
        "onnx/detection-post-legacy.onnx",
        "onnx/llama-gqa-genai.onnx",
        "onnx/silero_vad.onnx",
        "onnx/sklearn_forest_zipmap.onnx",
        "tf/gru_v1_loop.pb",
        "tf/lstm_while.pb",
    ],
)
def test_real_models(name):
    for backend in BACKENDS if name.endswith(".onnx") else ["numpy"]:
        report = shapeinfer.validate(CORPUS / name, backend=backend)
        assert report.ok, report
        assert all(run.checked >= 0.95 * report.tensors for run in report.runs)


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_sizes_are_found_behind_floats_that_no_formula_gives(backend):
    """A letterbox: the longer side becomes 96, and TopK needs two cells."""
    proto = model("""g (float[1, 1, h, w] x) => (y, at)
        <float side = {96}, int64[1] flat = {-1}, int64[1] k = {2}> {
        shape = Shape<start = 2>(x)
        old = Cast<to = 1>(shape)
        longer = ReduceMax(old)
        scale = Div(side, longer)
        scaled = Mul(old, scale)
        whole = Round(scaled)
        new = Cast<to = 7>(whole)
        [resize] small = Resize<axes = [2, 3]>(x, "", "", new)
        cells = MaxPool<kernel_shape = [1, 1], strides = [32, 32]>(small)
        pixels = Reshape(cells, flat)
        [top] y, at = TopK(pixels, k)
    }""")
    assert "rounded" in {entry.kind for entry in shapeinfer.infer_shapes(proto).symbols.values()}
    report = shapeinfer.validate(proto, backend=backend)
    assert report.ok and len(report.runs) > 4
