import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.cli import main
from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import protos
from tests.deploying.running import assert_same_model, dims_in, floats, op_types
from tests.oracle import model

HEADS = """g (float[B, S, 6] x) => (float[?, ?, ?, ?] y, int64[1] length)
    <int64[2] heads = {2, 3}, float[1] unused = {1}> {
    front = Shape<end=2>(x)
    target = Concat<axis=0>(front, heads)
    y = Reshape(x, target)
    length = Shape<start=1, end=2>(x)
    dead = Add(x, unused)
}"""


def specialized(proto, **options):
    before = proto.SerializeToString()
    written = shapeinfer.infer_shapes(proto, **options).specialize()
    assert proto.SerializeToString() == before
    onnx.checker.check_model(written, full_check=True)
    again = shapeinfer.infer_shapes(written)
    assert not again.stale and not again.conflicts
    return written


def test_shape_arithmetic_is_folded_and_dead_nodes_go():
    written = specialized(model(HEADS), sizes={"B": 1, "S": 4})
    assert sorted(op_types(written)) == ["Identity", "Reshape"]
    assert len(written.graph.initializer) == 2
    assert dims_in(written.graph)["y"] == [1, 4, 2, 3]
    assert_same_model(written, model(HEADS), {"x": floats(1, 4, 6)})


def test_symbols_that_are_not_set_stay_dynamic():
    written = specialized(model(HEADS), sizes={"S": 4})
    assert sorted(op_types(written)) == ["Identity", "Reshape"]
    assert dims_in(written.graph)["y"] == ["B", 4, 2, 3]
    assert_same_model(written, model(HEADS), {"x": floats(1, 4, 6)}, {"x": floats(3, 4, 6)})


@pytest.mark.parametrize("size", [2, 6, 9])
def test_decided_branches_are_inlined_whatever_names_they_share(size):
    proto = model("""g (float[N] x, bool flag) => (float[?] y, float[?] same, float[?] z)
        <int64[1] four = {4}, int64[1] eight = {8}> {
        n = Shape(x)
        long = Greater(n, four)
        y, same = If(long) <
            then_branch = yes () => (float[?] t, float[?] again) {
                longer = Greater(n, eight)
                t = If(longer) <
                    then_branch = a () => (float[?] u) <float k = {3}> { [work] u = Mul(x, k) },
                    else_branch = b () => (float[?] u) { [work] u = Concat<axis=0>(x, x) }>
                [work] again = Abs(t)
            },
            else_branch = no () => (float[?] t, float[?] k) <float[1] k = {5}> { t = Neg(x) }>
        [work] z = If(flag) <
            then_branch = c () => (float[?] t) { u = Shape(y)  t = ConstantOfShape(u) },
            else_branch = d () => (float[?] t) { k = Neg(y)  t = Relu(k) }>
    }""")
    written = specialized(proto, sizes={"N": size})
    assert op_types(written).count("If") == 1 and "Shape" not in op_types(written)
    feeds = ({"x": floats(size), "flag": np.array(flag)} for flag in (True, False))
    assert_same_model(written, proto, *feeds)


def test_a_loop_body_folds_only_what_every_iteration_shares():
    proto = model("""g (float[N] x, int64 trips) => (float[?] y, int64[?, 1] lengths) {
        y, lengths = Loop(trips, "", x) <body = body (int64 i, bool go, float[?] state)
                                         => (bool more, float[?] longer, int64[1] length) {
            more = Identity(go)
            n = Shape(x)
            flat = Reshape(x, n)
            longer = Concat<axis=0>(state, flat)
            length = Shape(state)
        }>
    }""")
    written = specialized(proto, sizes={"N": 3})
    assert op_types(written).count("Shape") == 1
    assert_same_model(written, proto, *({"x": floats(3), "trips": np.array(n)} for n in (1, 4)))


def test_each_call_of_a_function_gets_its_own_sizes():
    proto = model(
        """g (float[N, 5] a, float[M, 7] b) => (float[?, ?] p, float[?, ?] q) {
            p = local.flip(a)  q = local.flip(b)
        }
        <domain: "local", opset_import: ["" : 21]>
        flip (x) => (y) { t = Transpose(x)  s = Shape(t)  y = Reshape(x, s) }""",
        local=1,
    )
    written = specialized(proto, sizes={"N": 2, "M": 3})
    assert op_types(written) == ["Reshape", "Reshape"]
    assert_same_model(written, proto, {"a": floats(2, 5), "b": floats(3, 7)})


def test_a_default_stays_an_input():
    proto = model("""g (float[N] x, float[1] scale) => (float[N] y) <float[1] scale = {2}> {
        twice = Add(scale, scale)
        y = Mul(x, twice)
    }""")
    feeds = {"x": floats(3)}
    written = specialized(proto, sizes={"N": 3})
    assert_same_model(written, proto, feeds, feeds | {"scale": floats(1)})
    assert op_types(specialized(proto, freeze_initializers=True)) == ["Mul"]


def test_an_old_file_gets_constants_that_are_no_inputs():
    text = """g (float[N, 2] x, float[2] w) => (float[?, ?] y) <float[2] w = {1, 2}> {
        s = Shape(x)  scaled = Mul(x, w)  y = Reshape(scaled, s)
    }"""
    proto = model(text, opset=7)
    proto.ir_version = 3
    written = specialized(proto, sizes={"N": 3})
    assert [port.name for port in written.graph.input] == ["x"]
    assert_same_model(written, proto, {"x": floats(3, 2)})


def test_weights_are_not_needed():
    proto = model("""g (float[N, 64] x) => (float[?, ?] y) <float[64, 64] w = ["location": "no"]> {
        y = MatMul(x, w)
    }""")
    written = shapeinfer.infer_shapes(proto, sizes={"N": 2}).specialize()
    assert list(protos.stored_tensors(written)) == list(proto.graph.initializer)


HALVES = "g (float[N] x) => (float[?, ?] y) <int64[2] to = {2, -1}> { [halve] y = Reshape(x, to) }"


def test_sizes_that_break_a_requirement_are_refused():
    with pytest.raises(ModelError, match="halve"):
        shapeinfer.infer_shapes(model(HALVES), sizes={"N": 5}).specialize()


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [(["--set", "N=6"], 0, "wrote"), ([], 0, "still dynamic: N"), (["--set", "N=5"], 1, "halve")],
)
def test_the_command(tmp_path, capsys, options, status, said):
    onnx.save(model(HALVES), path := tmp_path / "m.onnx")
    out = tmp_path / "out.onnx"
    assert main(["specialize", str(path), *options, "-o", str(out)]) == status
    assert said in capsys.readouterr().out
    assert out.exists() == (status == 0)
    if out.exists():
        assert_same_model(onnx.load(out), model(HALVES), {"x": floats(6)})
