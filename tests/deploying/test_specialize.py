import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.cli import main
from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import protos
from tests.deploying.running import assert_same_model, dims_in, floats, op_types, outputs_of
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


def agreeing(text, *shapes, opset=21, **options):
    """The specialized model, after running it beside the original with an `x` of each shape."""
    proto = model(text, opset=opset)
    written = specialized(proto, **options)
    assert_same_model(written, proto, *({"x": floats(*shape)} for shape in shapes))
    return written


def constants(written):
    return [onnx.numpy_helper.to_array(tensor).tolist() for tensor in written.graph.initializer]


ROWS = """g (float[B, S, 6] x) => (float[?, ?] y) <int64[1] six = {6}> {
    b = Shape<end=1>(x)  s = Shape<start=1, end=2>(x)  rows = Mul(b, s)
    target = Concat<axis=0>(rows, six)
    y = Reshape<allowzero=1>(x, target)
}"""


def test_a_reshape_takes_a_constant_target():
    assert constants(agreeing(ROWS, (2, 3, 6), (2, 0, 6), allow_empty=["S"])) == [[-1, 6]]
    assert [0, 0, 2, 3] in constants(agreeing(HEADS, (2, 3, 6), (2, 0, 6), allow_empty=["S"]))


@pytest.mark.parametrize("allowzero", [0, 1])
def test_no_rest_is_taken_beside_a_dim_that_may_be_empty(allowzero):
    text = f"""g (float[B, S, 6] x) => (float[?, ?] y) <int64[1] six = {{6}}> {{
        b = Shape<end=1>(x)  s = Shape<start=1, end=2>(x)  wide = Mul(s, six)
        target = Concat<axis=0>(b, wide)
        y = Reshape<allowzero={allowzero}>(x, target)
    }}"""
    assert op_types(agreeing(text, (2, 3, 6))) == ["Reshape"]
    agreeing(text, (2, 3, 6), (0, 3, 6), allow_empty=["B"])


def test_an_empty_dim_that_moves_keeps_allowzero():
    text = """g (float[A, B] x) => (float[?, ?] y) <int64[2] swap = {1, 0}> {
        s = Shape(x)  target = Gather(s, swap)  y = Reshape<allowzero=1>(x, target) }"""
    agreeing(text, (2, 3), (0, 3), (2, 0), allow_empty=["A", "B"])


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_layers_share_their_sizes_ranges_and_fills(opset):
    layer = """s{n} = Shape(h{m})  n{n} = Gather(s{n}, one)  r{n} = Range(zero, n{n}, one)
        f{n} = Cast<to=1>(r{n})  ones{n} = ConstantOfShape<value=float[1]{{1}}>(s{n})
        mask{n} = Mul(ones{n}, f{n})  sum{n} = Add(h{m}, mask{n})  h{n} = Tanh(sum{n})"""
    layers = "\n".join(layer.format(n=n + 1, m=n) for n in range(3))
    text = f"""g (float[B, S] x) => (float[?, ?] h3) <int64 zero = {{0}}, int64 one = {{1}}> {{
        h0 = Relu(x)  {layers} }}"""
    written = agreeing(text, (2, 3), (1, 5), opset=opset)
    once = ["Shape", "Gather", "Range", "Cast", "ConstantOfShape", "Mul", "Relu"]
    assert sorted(op_types(written)) == sorted(once + ["Add", "Tanh"] * 3)
    assert [node.input for node in written.graph.node if node.op_type == "Shape"] == [["x"]]


def test_a_size_is_computed_outside_the_loop_that_reads_it():
    proto = model("""g (float[N] x, int64 trips) => (float[?] y) {
        y = Loop(trips, "", x)<body = b (int64 i, bool go, float[?] h) => (bool on, float[?] t) {
            on = Identity(go)  n = Shape(h)  ones = ConstantOfShape<value=float[1]{1}>(n)
            t = Add(h, ones) }> }""")
    written = specialized(proto)
    assert [node.op_type for node in written.graph.node] == ["Shape", "Loop"]
    assert_same_model(written, proto, *({"x": floats(3), "trips": np.array(n)} for n in (0, 2)))


def test_a_size_that_data_decides_is_read_once():
    text = """g (float[N] x) => (float[?, ?] y) {
        positive = Relu(x)  at = NonZero(positive)  places = Cast<to=1>(at)  again = Neg(places)
        a = Shape(places)  b = Shape(again)  p = ConstantOfShape(a)
        q = ConstantOfShape<value=float[1]{2}>(b)  y = Sum(p, q, places) }"""
    assert sorted(op_types(agreeing(text, (1,), (9,)))).count("Shape") == 1


IDLE = {
    "a Slice of everything": "t = Slice(x, zero, n)",
    "an Expand to the same shape": "t = Expand(x, s)",
    "a Reshape to the same shape": "t = Reshape(x, s)",
    "a Cast to the same dtype": "t = Cast<to=1>(x)",
    "Identity": "t = Identity(x)",
    "a Reshape and back": "flat = Reshape(x, rest)  t = Reshape(flat, s)",
    "an axis added and removed": "more = Unsqueeze(x, zero)  t = Squeeze(more, zero)",
    "a Concat with an empty tensor": "none = Slice(x, zero, zero)  t = Concat<axis=0>(none, x)",
    "a Pad of nothing": "gap = Sub(s, s)  pads = Concat<axis=0>(gap, gap)  t = Pad(x, pads)",
}
BUSY = {
    "a Slice that reverses": "t = Slice(x, rest, far, zero, rest)",
    "a Pad that shifts": "pads = Constant<value=int64[4]{1, 0, -1, 0}>()  t = Pad(x, pads)",
    "a Transpose of a square": "t = Transpose(x)",
    "a Cast and back": "whole = Cast<to=7>(x)  t = Cast<to=1>(whole)",
}


@pytest.mark.parametrize("name", [*IDLE, *BUSY])
def test_only_what_does_nothing_goes(name):
    text = f"""g (float[N, N] x) => (float[?, ?] y)
        <int64[1] zero = {{0}}, int64[1] rest = {{-1}}, int64[1] far = {{-9223372036854775807}}> {{
        s = Shape(x)  n = Shape<end=1>(x)  {(IDLE | BUSY)[name]}  y = Neg(t) }}"""
    assert (op_types(agreeing(text, (1, 1), (3, 3))) == ["Neg"]) == (name in IDLE)


def test_two_reshapes_become_one():
    text = """g (float[B, S, 6] x) => (float[?, ?, ?, ?] y)
        <int64[2] rows = {-1, 6}, int64[2] heads = {2, 3}> {
        flat = Reshape(x, rows)  front = Shape<end=2>(x)
        target = Concat<axis=0>(front, heads)  y = Reshape(flat, target) }"""
    assert op_types(agreeing(text, (2, 3, 6))) == ["Reshape"]


def test_random_draws_are_neither_shared_nor_folded():
    text = """g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        a = RandomUniformLike(w)  b = RandomUniformLike(w)  y = Sum(x, a, b) }"""
    assert op_types(specialized(model(text))).count("RandomUniformLike") == 2


def with_weight(text, weight):
    proto = model(text)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    return proto


def test_arithmetic_on_weights_is_folded():
    text = """g (float[N, 300] x) => (float[?, ?] y) <float half = {0.5}> {
        turned = Transpose(w)  scaled = Mul(turned, half)  y = MatMul(x, scaled) }"""
    proto = with_weight(text, floats(400, 300))
    written = specialized(proto)
    assert op_types(written) == ["MatMul"] and len(written.graph.initializer) == 1
    assert_same_model(written, proto, {"x": floats(2, 300)})


@pytest.mark.parametrize(
    ("nodes", "kept"),
    [
        ("big = ConstantOfShape(dims)  y = Add(x, big)", "ConstantOfShape"),
        ("turned = Transpose(w)  h = MatMul(x, w)  y = MatMul(h, turned)", "Transpose"),
    ],
)
def test_nothing_is_folded_that_makes_the_file_much_larger(nodes, kept):
    text = f"g (float[400, 400] x) => (float[?, ?] y) <int64[2] dims = {{400, 400}}> {{ {nodes} }}"
    proto = with_weight(text, floats(400, 400))
    written = specialized(proto)
    assert kept in op_types(written) and written.ByteSize() < 1.01 * proto.ByteSize()


def test_a_large_step_to_a_small_result_is_folded():
    text = """g (float[400] x) => (float[?] y) <int64[2] dims = {400, 400}, int64[1] zero = {0}> {
        big = ConstantOfShape<value=float[1]{1}>(dims)  triangle = Trilu(big)
        counts = ReduceSum<keepdims=0>(triangle, zero)  y = Add(x, counts) }"""
    assert op_types(agreeing(text, (400,))) == ["Add"]


def test_quantized_weights_stay_quantized():
    text = """g (float[N, 4] x) => (float[?, ?] y) <float scale = {0.5}> {
        real = DequantizeLinear(w, scale)  y = MatMul(x, real) }"""
    assert "DequantizeLinear" in op_types(specialized(with_weight(text, np.ones((4, 4), np.int8))))


def test_a_rounded_value_that_decides_an_index_is_left_to_the_runtime():
    text = """g (float[40] x) => (float[?] y, float[?] z) <float two = {0.6931472}> {
        log = Log(w)  bits = Div(log, two)  at = Cast<to=7>(bits)  y = Gather(x, at)
        wave = Sin(w)  z = Add(x, wave) }"""
    written = specialized(with_weight(text, np.arange(1, 41, dtype=np.float32)))
    assert "Log" in op_types(written) and "Sin" not in op_types(written)


def test_a_folded_selection_gives_static_sizes():
    text = """g (float[1] x) => (float[?, ?] y) {
        at = NonZero(w)  s = Shape(at)  y = Expand(x, s) }"""
    written = specialized(with_weight(text, np.arange(50, dtype=np.float32) % 2))
    assert op_types(written) == ["Expand"] and dims_in(written.graph)["y"] == [1, 25]


@pytest.mark.parametrize("in_a_node", [False, True])
def test_outputs_in_another_folder_run_on_one_copy_of_the_weights(tmp_path, in_a_node):
    text = "g (float[N, 200] x) => (float[?, ?] y) { turned = Transpose(w)  y = MatMul(x, turned) }"
    weight, out = floats(100, 200), tmp_path / "out"
    proto, path = with_weight(text, weight), tmp_path / "m.onnx"
    if in_a_node:
        stored = proto.graph.initializer.pop()
        proto.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=stored))
    onnx.save(proto, path, save_as_external_data=True, convert_attribute=True)
    out.mkdir()
    for rows in (1, 8):
        shapeinfer.infer_shapes(path, sizes={"N": rows}).specialize(out / f"{rows}.onnx")
        found = outputs_of(out / f"{rows}.onnx", {"x": floats(rows, 200)})["y"]
        assert np.allclose(found, floats(rows, 200) @ weight.T, atol=1e-4)
    assert sum(file.stat().st_size > weight.nbytes // 2 for file in out.iterdir()) == 1


CHECKED = """g (float[N] x, float[M] other) => (float[?] y)
    <int64[1] one = {1}, int64[2] to = {2, -1}> {
    halves = Reshape(x, to)  n = Shape(x)  again = Reshape(halves, n)
    both = Concat<axis=0>(again, other)  thirds = Constant<value=int64[2]{3, -1}>()
    grid = Reshape(both, thirds)  y = ReduceSum<keepdims=0>(grid, one) }"""


def test_the_command_names_the_requirements_that_are_no_longer_enforced(tmp_path, capsys):
    proto = model(CHECKED)
    onnx.save(proto, path := tmp_path / "m.onnx")
    assert len(shapeinfer.infer_shapes(path).requires) == 2
    assert main(["specialize", str(path), "-o", str(out := tmp_path / "out.onnx")]) == 0
    lost = [line for line in capsys.readouterr().out.splitlines() if "enforced" in line]
    assert lost == ["no longer enforced: N % 2 == 0"]
    assert outputs_of(out, {"x": floats(1), "other": floats(2)})["y"].shape == (3,)


def test_a_size_that_a_dropped_node_fixed_is_written_into_the_input():
    text = """g (float[N] x) => (float[?] y) <int64[1] four = {4}> {
        same = Reshape(x, four)  y = Neg(same) }"""
    special = shapeinfer.infer_shapes(model(text)).specialization()
    assert op_types(special.model) == ["Neg"] and not special.unenforced
    assert dims_in(special.model.graph)["x"] == [4]


def test_the_command_says_when_the_sizes_break_one_branch(tmp_path, capsys):
    proto = model("""g (float[N] x, bool flag) => (float[?] y) <float[2] w = {1, 2}> {
        y = If(flag)<then_branch = t() => (float[?] p) { p = Add(x, w) },
                     else_branch = e() => (float[?] q) { q = Neg(x) }> }""")
    onnx.save(proto, path := tmp_path / "m.onnx")
    assert main(["specialize", str(path), "--set", "N=3", "-o", str(tmp_path / "out.onnx")]) == 0
    assert "flag" in capsys.readouterr().out


def test_a_branch_that_only_picks_a_size_becomes_its_formula():
    text = """g (float[N] x) => (float[?] y) <int64[1] four = {4}> {
        n = Shape(x)  long = Greater(n, four)
        size = If(long)<then_branch = t() => (int64[1] p) { p = Identity(four) },
                        else_branch = e() => (int64[1] q) { q = Identity(n) }>
        y = ConstantOfShape(size) }"""
    assert op_types(agreeing(text, (2,), (7,))) == ["Shape", "Min", "ConstantOfShape"]


def test_a_size_of_an_input_takes_no_more_nodes_than_it_had():
    text = """g (float[N] x) => (int64[?] y) <int64 zero = {0}, int64 one = {1}> {
        n = Size(x)  y = Range(zero, n, one) }"""
    assert op_types(agreeing(text, (4,))) == ["Size", "Range"]


def test_a_loop_that_stays_gives_its_own_sizes():
    text = """g (float[A, B] x) => (int64[1] total, float[?, ?] y) <int64[1] zero = {0}> {
        total, y = Scan(zero, x)<num_scan_inputs = 1, body = b (int64[1] sum, float[?] row)
            => (int64[1] more, float[?] out) { n = Shape(row)  more = Add(sum, n)  out = Neg(row) }>
    }"""
    assert "Mul" not in op_types(agreeing(text, (2, 3)))


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize(
    ("node", "fill"),
    [
        ("ReduceSum(w)", np.int32(2_000_000_000)),
        ("ReduceL2(w)", np.int32(50_000)),
        ("ReduceSum(w)", np.int64(2**62)),
        ("Pow(w, w)", np.int64(19)),
    ],
)
def test_integers_on_which_runtimes_differ_are_left_to_them(node, fill, count):
    text = f"g () => ({fill.dtype}[?] y) {{ y = {node} }}"
    assert op_types(specialized(with_weight(text, np.full(count, fill)))) == [node.split("(")[0]]
    small = with_weight(text, np.full(count, 3, fill.dtype))
    assert op_types(specialized(small)) == ["Identity"]
    assert_same_model(specialized(small), small, {})


@pytest.mark.parametrize("outer_opset", [20, 21])
@pytest.mark.parametrize("default", ["", ": float = 0.75"])
def test_functions_keep_their_default_attributes(default, outer_opset):
    given = "<slope = 0.125>" if outer_opset == 20 else ""
    proto = model(
        f"""g (float[N] x) => (float[N] p, float[N] q, float[N] r) {{
            p = local.leak(x)  q = local.twice<slope = 0.25>(x)  r = local.twice{given}(x) }}
        <domain: "local", opset_import: ["" : 21]>
        leak <slope: float = 0.5> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}
        <domain: "local", opset_import: ["" : {outer_opset}, "local" : 1]>
        twice <slope{default}> (x) => (y) {{
            h = local.leak<slope: float = @slope>(x)  t = Neg(h)  y = local.leak(t) }}""",
        local=1,
    )
    assert_same_model(specialized(proto), proto, {"x": floats(9)})


ROUNDED = {
    "a sum": "part = Div(one, f)  parts = Expand(part, n)  z = ReduceSum(parts)",
    "a mean": "p = Mul(tenth, f)  all = Expand(p, n)  mean = ReduceMean(all)  z = Div(mean, p)",
    "a Range": "s = Squeeze(f)  step = Div(one, s)  r = Range(zero, one, step)  z = Mul(r, s)",
    "float16": "h = Cast<to=10>(f)  k = Cast<to=10>(tenth)  p = Mul(h, k)  z = Div(p, k)",
}


@pytest.mark.parametrize("nodes", ROUNDED.values(), ids=ROUNDED)
def test_small_floats_that_runtimes_round_apart_decide_no_integer(nodes):
    text = f"""g (float[N] x) => (int64[?] y)
        <float zero = {{0}}, float one = {{1}}, float tenth = {{0.1}}> {{
        n = Shape(x)  f = Cast<to=1>(n)  {nodes}  y = Cast<to=7>(z) }}"""
    assert "Cast" in op_types(agreeing(text, (12,), sizes={"N": 12}))


def test_a_reshape_that_refuses_some_sizes_still_refuses_them():
    text = """g (float[N, 4] x) => (float[?, ?] y) <int64[1] two = {2}, int64[1] eight = {8}> {
        n = Shape<end=1>(x)  wide = Concat<axis=1>(x, x)  half = Div(n, two)
        target = Concat<axis=0>(half, two, eight)  pairs = Reshape(wide, target)
        y = Flatten(pairs) }"""
    result = shapeinfer.infer_shapes(model(text))
    assert [entry.condition for entry in result.requires] == ["N % 2 == 0"]
    assert not result.specialization().unenforced
