"""What makes the screen read at a glance, and its advice usable."""

import json
import shlex

import onnx
import pytest

import shapeinfer
from tests.oracle import model
from tests.places import EXAMPLES
from tests.report.models import PYRAMID, SQUARE, infer, runs

FIXED = EXAMPLES / "fixed_batch.onnxtxt"
CROP = """g (float[h, w] x, float[24, 24] table) => (y)
    <int64[2] full = {24, 24}, int64 two = {2}> {
    size = Shape (x) spare = Sub (full, size) start = Div (spare, two) end = Add (start, size)
    crop = Slice (table, start, end) [place] y = Add (x, crop) }"""
WINDOW = """g (float[1, 1, n] x, float[40] table) => (y) <int64 zero = {0}, int64 one = {1}> {
    [window] p = MaxPool <kernel_shape = [9]> (x) size = Size (p) at = Range (zero, size, one)
    [positions] y = Gather (table, at) }"""


def test_a_centre_crop_leads_with_the_simple_form_and_is_exact():
    result = infer(CROP)
    # 26 and 27 run as well: a start of -1 crops one row, which broadcasts.
    assert list(map(str, result.requires)) == ["h <= 27", "h != 25", "w <= 27", "w != 25"]
    for h in (1, 24, 25, 26, 27, 28, 49, 80):
        admitted = all(entry.test.evaluate({"h": h, "w": 3}) for entry in result.requires)
        assert admitted == runs(CROP, x=(h, 3), table=(24, 24))


def test_the_aligned_size_is_advised():
    assert runs(PYRAMID, x=(1, 1, 721))
    assert infer(PYRAMID, sizes={"h": 720}).conflicts[0].nearest == [{"h": 704}, {"h": 736}]


@pytest.mark.parametrize(("size", "nearest"), [(5, 9), (100, 48)])
def test_both_ends_of_a_range_are_quoted(size, nearest):
    (conflict,) = infer(WINDOW, sizes={"n": size}).conflicts
    assert "  the model requires 9 <= n <= 48" in conflict.lines
    assert conflict.nearest == [{"n": nearest}]


def test_the_nearest_sizes_of_a_rounded_one_run():
    (conflict,) = infer(SQUARE, sizes={"h": 16, "w": 32}).conflicts
    assert "where r0 = isqrt(" in conflict.message
    assert conflict.nearest == [{"h": 8}, {"h": 32}, {"w": 16}, {"w": 36}]
    for change in conflict.nearest:
        assert runs(SQUARE, x=(1, 1, *({"h": 16, "w": 32} | change).values()))


def test_channels_last_is_one_fault_with_the_option_that_mends_it(command):
    (conflict,) = shapeinfer.infer_shapes(FIXED, inputs={"image": [1, 8, 8, 1]}).conflicts
    hint, _, flags = conflict.lines[-1].strip().partition(": ")
    assert (hint, conflict.nearest) == ("the dims look like NHWC, and the model takes NCHW", [])
    assert command(FIXED, *shlex.split(flags))[0] == 0


def test_no_layout_is_advised_that_fails_too():
    assert "NHWC" not in str(shapeinfer.infer_shapes(FIXED, inputs={"image": [1, 9, 30, 1]}))


def test_a_baked_size_points_to_a_command_that_works(command, tmp_path):
    (conflict,) = shapeinfer.infer_shapes(FIXED, inputs={"image": [4, 1, 8, 8]}).conflicts
    words = shlex.split(conflict.lines[-1].partition("shapeinfer ")[2])
    out = tmp_path / "out.onnx"
    assert command(*({"MODEL": FIXED, "OUT": out}.get(word, word) for word in words))[0] == 0
    assert shapeinfer.infer_shapes(out)["tokens"].shape == (4, 17, 2)


@pytest.mark.parametrize("options", [{"inputs": {"ids": [3]}}, {"values": {"ids": [0, 1, 2]}}])
def test_a_size_that_the_user_gave_is_not_called_baked(options):
    text = """g (int64[n] ids, float[n] x) => (y) <float[3] table = {1, 2, 3}> {
        rows = Gather (table, ids) y = Add (rows, x) }"""
    (entry,) = infer(text, **options).requires
    assert entry.hint == ""


def test_a_symbol_that_collapses_is_not_written(command, tmp_path):
    status, out, _ = command(FIXED, "--input", "image=batch,1,8,8", "-o", tmp_path / "out.onnx")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "the model fixes batch at 1" in out


def test_every_node_that_imposes_a_requirement_is_named():
    result = infer("""g (float[n] x, float[n] z) => (p, q) <int64[2] pairs = {-1, 2}> {
        [left] p = Reshape (x, pairs) [right] q = Reshape (z, pairs) }""")
    assert "n % 2 == 0  (left, right)" in str(result)


def test_what_both_branches_need_names_the_nodes_in_them():
    result = infer("""g (float[n] x, bool c) => (y) <int64[2] s = {-1, 2}, int64[2] t = {-1, 4}> {
        y = If (c) <then_branch = a () => (p) { [pairs] p = Reshape (x, s) },
                    else_branch = b () => (q) { [fours] q = Reshape (x, t) }> }""")
    assert {str(e): set(e.nodes) for e in result.requires} == {"n % 2 == 0": {"pairs", "fours"}}


def test_the_axis_that_clashes_is_traced():
    text = "g (float[5, 5] x, float[5, 3] z) => (y) { y = Add (x, z) }"
    (conflict,) = infer(text).conflicts
    assert [line.split(" = ")[0] for line in conflict.chain] == ["x.shape[1]", "z.shape[1]"]


def test_far_bounds_take_one_line(command, tmp_path):
    text = """g (float[a, b, c, d, e] x) => (y) {
        s = Shape (x) narrow = Cast <to = 1> (s) wide = Cast <to = 7> (narrow)
        y = ConstantOfShape (wide) }"""
    onnx.save(model(text), path := tmp_path / "m.onnx")
    assert "5 bounds of 16,777,215 or more" in command(path)[1]
    assert "e <= 16777215" in command(path, "--all")[1]


def test_a_serial_name_is_shown_by_input_and_axis(command, tmp_path):
    onnx.save(model(PYRAMID.replace("1, h]", "1, unk__749]")), path := tmp_path / "m.onnx")
    assert "unk__" not in command(path)[1]
    assert "x_dim2 % 32 == 0" in command(path)[1]
    report = json.loads(command(path, "--json", "--accepts", "x_dim2 == 48")[1])
    assert report["counterexample"] == {"unk__749": 48}


def test_old_outputs_are_not_stale_under_new_inputs():
    text = "g (float[1, 4] x) => (float[1, %d] y) { y = Neg (x) }"
    assert infer(text % 4, inputs={"x": [8, 6]}).stale == []
    assert infer(text % 5, inputs={"x": [8, 6]}).stale[0].tensors == ["y"]


def test_a_size_with_a_formula_is_not_called_undecided():
    screen = str(infer(SQUARE))
    assert "Where\n  r0 = isqrt((h // 4) * (w // 4))" in screen
    assert "do not decide" not in screen


def test_a_quotient_of_sizes_is_multiplied_out():
    text = """g (float[h, w] x) => (y) <int64[1] ten = {10}, int64[2] ones = {1, 1}> {
        h = Shape <end = 1> (x) w = Shape <start = 1> (x) scaled = Mul (h, ten)
        n = Div (scaled, w) row = ConstantOfShape (n) y = ArgMax (row) }"""
    assert [str(entry) for entry in infer(text).requires] == ["10 * h >= w"]
    assert [runs(text, x=(1, w)) for w in (10, 11)] == [True, False]


def test_sums_of_products_that_only_ask_for_least_sizes():
    text = """g (float[a, b] x) => (y, z) <int64[1] one = {1}, int64[1] three = {3}> {
        a = Shape <end = 1> (x) b = Shape <start = 1> (x) rows = Sub (a, one) cols = Sub (b, three)
        n = Mul (rows, cols) cells = ConstantOfShape (n) [best] y = ArgMax (cells) z = Neg (x) }"""
    assert [(str(e), "best" in e.nodes) for e in infer(text).requires] == [
        ("a >= 2", True),
        ("b >= 4", True),
    ]
    assert [runs(text, x=shape) for shape in ((2, 4), (1, 4), (2, 3))] == [True, False, False]


def test_why_does_not_show_a_float_by_its_floor():
    text = """g (float[n] x) => (y) <float four = {4}> { s = Shape (x) f = Cast <to = 1> (s)
        [quarter] q = Div (f, four) c = Ceil (q) i = Cast <to = 7> (c) y = ConstantOfShape (i) }"""
    why = infer(text).why("y")
    assert "q[0] is a float, by quarter (Div)" in why
    assert "= n // 4" not in why and "as q[0]" not in why


def test_the_nearest_sizes_lie_in_the_main_case():
    text = """g (float[h, w] x, float[24, 24] table) => (y)
        <int64[2] full = {24, 24}, int64 two = {2}, int64[1] flat = {-1}> {
        size = Shape (x) spare = Sub (full, size) start = Div (spare, two) end = Add (start, size)
        crop = Slice (table, start, end) a = Reshape (x, flat) b = Reshape (crop, flat)
        y = Add (a, b) }"""
    assert runs(text, x=(27, 27), table=(24, 24))  # on one cell of the table
    (conflict,) = infer(text, sizes={"h": 40, "w": 40}).conflicts
    assert [max(sizes.values()) for sizes in conflict.nearest] == [24]


def test_no_layout_is_advised_against_the_dims_that_the_file_declares():
    text = """g (float[b, n, 8] x) => (y) <int64[1] k = {3}> { y, at = TopK<axis = 1>(x, k) }"""
    (conflict,) = shapeinfer.infer_shapes(model(text), inputs={"x": [1, 2, 8]}).conflicts
    assert conflict.nearest == [{"n": 3}]


def test_a_case_that_another_requirement_rules_out_is_not_shown():
    text = """g (float[past] old, float[seq] new, float[total] mask) => (y, z)
        <int64 zero = {0}, int64 one = {1}> {
        keys = Concat<axis = 0>(old, new) sum = Add(keys, mask) y = Neg(sum)
        size = Size(keys) at = Range(zero, size, one) z = Gather(mask, at) }"""
    (requirement,) = shapeinfer.infer_shapes(model(text)).requires
    assert requirement.condition == "total == past + seq"


def test_one_chain_is_told_once_for_two_sizes_that_stop_one_node():
    text = """g (float[h, w] x) => (y) <int64[2] twos = {2, 2}> {
        size = Shape (x) halves = Div (size, twos) target = Concat <axis = 0> (halves, twos)
        y = Reshape (x, target) }"""
    first, second = shapeinfer.infer_shapes(model(text), inputs={"x": [5, 7]}).conflicts
    assert first.chain and first.chain == second.chain
    assert [line.strip() for line in second.lines[1:]] == [
        "the model requires w % 2 == 0",
        "nearest sizes that work: w = 6 or 8",
    ]
