from dataclasses import dataclass

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.cli import main
from shapeinfer.errors import LoweringError, OptionError
from shapeinfer.ops.axes import RemoveAxes
from shapeinfer.ops.calls import Deferred
from shapeinfer.ops.slicing import Concat, SliceAxis
from shapeinfer.ops.sources import Formula
from tests.deploying.running import assert_same_outputs, floats, outputs_of
from tests.oracle import model


def lowered(proto, *feed_sets, **options):
    """The typed graph, after running it beside onnxruntime."""
    result = shapeinfer.infer_shapes(proto, **options)
    report = result.to_dict()
    typed = result.lower()
    assert result.to_dict() == report
    assert all(fact.resolved for fact in typed.facts.values())
    assert not typed.unconfirmed
    for feeds in feed_sets:
        assert_same_outputs(shapeinfer.run(typed, feeds), outputs_of(proto, feeds))
    return typed


def names(typed):
    return [node.op.name for node in typed.nodes if not isinstance(node.op, Formula)]


@pytest.mark.parametrize("axes", ["", ", axes"])
def test_squeeze_removes_one_axis_at_a_time_highest_first(axes):
    proto = model(f"""g (float[1, N, 1, 3, 1] x) => (float[?, ?] y) <int64[3] axes = {{2, 0, -1}}>
        {{ y = Squeeze(x{axes}) }}""")
    typed = lowered(proto, {"x": floats(1, 4, 1, 3, 1)}, assume=["N >= 2"])
    assert [node.op for node in typed.nodes] == [RemoveAxes((axis,)) for axis in (4, 2, 0)]
    facts = [str(typed[node.outputs[0]]) for node in typed.nodes]
    assert facts == ["float32[1, N, 1, 3]", "float32[1, N, 3]", "float32[N, 3]"]


def test_slice_cuts_one_axis_at_a_time_and_skips_whole_ones():
    proto = model("""g (float[A, B, C] x) => (float[?, ?, ?] y)
        <int64[3] starts = {-1, 0, 0}, int64[3] axes = {-1, 1, 0}, int64[3] steps = {-2, 1, 1},
         int64[1] back = {-9223372036854775807}, int64[1] five = {5}> {
        b = Shape<start=1, end=2>(x)
        ends = Concat<axis=0>(back, b, five)
        y = Slice(x, starts, ends, axes, steps)
    }""")
    typed = lowered(proto, *({"x": floats(n, 2, n + 1)} for n in (1, 5, 8)))
    assert str(typed).splitlines() == [
        "input x: float32[A, B, C]",
        "y.1: float32[min(A, 5), B, C] = SliceAxis(x, axis=0, start=0, stop=min(A, 5), step=1)",
        "y: float32[min(A, 5), B, (C + 1) // 2] = "
        "SliceAxis(y.1, axis=2, start=C - 1, stop=-1, step=-2)",
        "output y: float32[min(A, 5), B, (C + 1) // 2]",
    ]


def test_a_slice_of_everything_disappears_where_the_sizes_allow():
    proto = model("""g (float[N] x) => (float[?] y) <int64[1] zero = {0}, int64[1] five = {5}> {
        y = Slice(x, zero, five)
    }""")
    typed = lowered(proto, {"x": floats(5)}, assume=["N <= 5"])
    assert not typed.nodes
    with pytest.raises(OptionError, match="N <= 5"):
        typed.run({"x": floats(6)})
    with pytest.raises(OptionError, match="N >= 1"):
        typed.run({"x": floats(0)})


def test_shape_arithmetic_becomes_formulas():
    proto = model("""g (float[B, "2*S"] x) => (float[?, ?] y, int64 count)
        <int64[2] by = {1, 2}> {
        s = Shape(x)
        halved = Div(s, by)
        y = ConstantOfShape(halved)
        count = Size(x)
    }""")
    typed = lowered(proto, {"x": floats(2, 6)}, {"x": floats(1, 2)})
    assert names(typed) == ["Fill"]
    assert "Fill([B, S]" in str(typed) and "count: int64[] = 2 * B * S" in str(typed)
    with pytest.raises(OptionError, match=r"must be float32\[B, 2 \* S\]"):
        typed.run({"x": floats(2, 5)})
    with pytest.raises(OptionError, match="no feed for input 'x'"):
        typed.run({})


def test_a_size_that_data_decides_is_read_from_the_run():
    proto = model("""g (float[N] x, float[N] other) => (float[?] y) <int64[1] zero = {0}> {
        where = NonZero(x)
        count = Shape<start=1>(where)
        y = Slice(other, zero, count)
    }""")
    feeds = [{"x": np.float32(x), "other": floats(3)} for x in ([0, 0, 0], [1, 0, 1])]
    assert names(lowered(proto, *feeds)) == ["NonZero", "SliceAxis"]


def test_bounds_that_only_a_run_can_tell_stay_inputs():
    proto = model("""g (float[N] x, int64[1] end) => (float[?] y) <int64[1] zero = {0}> {
        y = Slice(x, zero, end)
    }""")
    feeds = ({"x": floats(4), "end": np.array([end])} for end in (-1, 0, 9))
    assert names(lowered(proto, *feeds)) == ["Slice"]


BRANCHES = """g (float[N] x) => (float[?] y) <int64[1] four = {4}> {
    n = Shape(x)
    long = Greater(n, four)
    y = If(long) <
        then_branch = yes () => (float[?] a) <int64[1] one = {1}> { a = Slice(x, one, n) },
        else_branch = no () => (float[?] b)
            <float[20] b = {0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9}> { }>
}"""


def test_a_decided_if_becomes_its_branch():
    assert names(lowered(model(BRANCHES), {"x": floats(7)}, assume=["N > 4"])) == ["SliceAxis"]
    assert names(lowered(model(BRANCHES), {"x": floats(3)}, sizes={"N": 3})) == []


def test_an_open_if_has_lowered_branches():
    typed = lowered(model(BRANCHES), {"x": floats(7)}, {"x": floats(3)})
    assert [names(body) for body in typed.bodies.values()] == [["SliceAxis"], []]


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_a_loop_body_uses_the_outer_sizes_and_not_those_of_one_iteration(trips):
    proto = model("""g (float[N] x, int64 trips) => (float[?] y, int64[?, 1] lengths) {
        y, lengths = Loop(trips, "", x) <body = body (int64 i, bool go, float[?] state)
                                         => (bool more, float[?] longer, int64[1] length) {
            more = Identity(go)
            n = Shape(x)
            zeros = ConstantOfShape(n)
            longer = Concat<axis=0>(state, zeros)
            length = Shape(state)
        }>
    }""")
    (body,) = lowered(proto, {"x": floats(2), "trips": np.array(trips)}).bodies.values()
    assert names(body) == ["Fill", "Concat", "ShapeOf"]


def test_calls_are_inlined_under_names_of_their_own():
    proto = model(
        """g (float[N] a, float[M] t) => (float[?] p, float[?] q) {
            p = local.twice(a)  q = local.twice(t)
        }
        <domain: "local", opset_import: ["" : 21]>
        twice (x) => (y) { t = Neg(x)  y = Concat<axis=0>(t, x) }""",
        local=1,
    )
    typed = lowered(proto, {"a": floats(2), "t": floats(3)})
    assert names(typed) == ["Neg", "Concat"] * 2


@pytest.mark.parametrize("count", [2, 40])
def test_a_graph_that_the_rules_make_up_is_inlined(count):
    def spell(settings):
        body = shapeinfer.Graph()
        zeros = np.zeros(settings[0], np.float32)
        body.outputs = [body.add(Concat(0), [body.input("x"), zeros])]
        return body

    graph = shapeinfer.Graph(outputs=["y"])
    graph.add(Deferred("Pad", 1, spell), [np.array(count), graph.input("x", "float32", ["N"])], "y")
    typed = shapeinfer.infer_shapes(graph).lower()
    assert names(typed) == ["Concat"]
    np.testing.assert_array_equal(typed.run({"x": floats(3)})["y"], np.pad(floats(3), (0, count)))


def test_defaults_can_be_fed_unless_frozen():
    proto = model("""g (float[N] x, float[1] w) => (float[N] y) <float[1] w = {2}> {
        y = Mul(x, w)
    }""")
    lowered(proto, {"x": floats(2)}, {"x": floats(2), "w": floats(1)})
    assert list(lowered(proto, {"x": floats(2)}, freeze_initializers=True).graph.inputs) == ["x"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("h = my.Mystery(x)  y = Relu(h)", r"node h \(my.Mystery\): its op has no rule"),
        ("h = Squeeze(x)  y = Relu(h)", r"node h \(Squeeze\): h is float32\[...\]$"),
        ("y = Squeeze(x, one)", "squeezed axis"),
    ],
)
def test_what_cannot_be_lowered_is_named(body, said):
    proto = model(f"g (float[N, 3] x) => (float[] y) <int64[1] one = {{1}}> {{ {body} }}", my=1)
    with pytest.raises(LoweringError, match=said):
        shapeinfer.infer_shapes(proto).lower()


def test_an_unknown_that_no_output_needs_is_no_obstacle():
    proto = model("g (float[N] x) => (float[N] y) { h = Squeeze(x)  y = Relu(x) }")
    assert names(lowered(proto, {"x": floats(2)})) == ["Relu"]


@dataclass(frozen=True)
class Keep(shapeinfer.Op):
    """Says that it keeps the shape, and lowers to `chain`."""

    chain: object

    def rules(self, s, x, y):
        s.like(y, x)

    def lower(self, s, x, y):
        return self.chain(x.shape[0])


@pytest.mark.parametrize(
    "chain",
    [
        lambda n: [SliceAxis(0, 1, n)],
        lambda n: [SliceAxis(0, 0, n, 2)],  # right at N = 1
        lambda n: [RemoveAxes((1,))],
    ],
)
def test_a_lowering_that_disagrees_with_the_rules_is_caught(chain):
    graph = shapeinfer.Graph()
    graph.outputs = [graph.add(Keep(chain), [graph.input("x", "float32", ["N", 1])], "y")]
    with pytest.raises(LoweringError, match=r"inference has y: float32\[N, 1\]"):
        shapeinfer.infer_shapes(graph).lower()


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [("y = Transpose(x)", 0, "perm=[1, 0]"), ("y = my.Mystery(x)", 1, "my.Mystery")],
)
def test_the_command(tmp_path, capsys, body, status, said):
    proto = model(f"g (float[N, 3] x) => (float[] y) {{ {body} }}", my=1)
    proto.graph.output[0].name = proto.graph.node[0].output[0] = "y\x1b[2J\nfake"
    onnx.save(proto, path := tmp_path / "m.onnx")
    assert main(["lower", str(path)]) == status
    printed = capsys.readouterr().out
    assert said in printed and "\x1b" not in printed and "\nfake" not in printed


AGAIN = {
    "input sizes": """g (float[B, "2*S"] x) => (float[?, ?, ?] y) <int64[1] two = {2}> {
        b = Shape<end=1>(x)  wide = Shape<start=1>(x)  s = Div(wide, two)
        target = Concat<axis=0>(b, s, two)  pairs = Reshape(x, target)
        ones = ConstantOfShape(target)  y = Add(pairs, ones) }""",
    "a size that data decides": """g (float[B, 4] x) => (float[?, ?] y) <int64[1] zero = {0}> {
        where = NonZero(x)  count = Shape<start=1>(where)  y = Slice(x, zero, count) }""",
    "sizes in a branch": """g (float[N, 4] x) => (float[?, 4] y) <int64[1] two = {2}> {
        n = Shape<end=1>(x)  long = Greater(n, two)
        y = If(long)<then_branch = t() => (float[?, 4] a) { a = Slice(x, two, n) },
                     else_branch = e() => (float[?, 4] b) { b = Neg(x) }> }""",
}


@pytest.mark.parametrize("name", AGAIN)
def test_a_lowered_graph_is_inferred_again(name):
    result = shapeinfer.infer_shapes(model(AGAIN[name]))
    graph, feeds = result.lower().graph, {"x": floats(6, 4)}
    again = shapeinfer.infer_shapes(graph)
    assert not again.conflicts and not again.requires and not again.notes
    assert str(again["y"]) == str(result["y"])
    assert_same_outputs(shapeinfer.run(graph, feeds), result.lower().run(feeds))
