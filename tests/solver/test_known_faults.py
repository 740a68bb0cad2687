"""Kinds of model on which shape inference often goes wrong, each checked against onnxruntime."""

import numpy as np
import onnx
import pytest

import shapeinfer
from tests.oracle import check, model, shape

SIZES = [{"a": 1, "b": 1}, {"a": 4, "b": 7}, {"a": 13, "b": 6}]
CASES = {
    "a stride and its transpose do not cancel": (
        """<int64[2] axes = {0, 1}, float[1, 1, 3, 3] w = {1, 1, 1, 1, 1, 1, 1, 1, 1}> {
        image = Unsqueeze (x, axes)
        small = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (image, w)
        y = ConvTranspose <auto_pad = "SAME_UPPER", strides = [2, 2]> (small, w) }""",
        [1, 1, "2 * ((a + 1) // 2)", "2 * ((b + 1) // 2)"],
    ),
    "Div truncates and Mod floors": (
        """<int64[1] three = {3}> {
        n = Shape <end = 1> (x)
        negative = Neg (n)
        quotient = Div (negative, three)
        back = Neg (quotient)
        rest = Mod (negative, three)
        dims = Concat <axis = 0> (back, rest)
        y = ConstantOfShape (dims) }""",
        ["a // 3", "2 - (a + 2) % 3"],
    ),
    "-1 in an Expand's shape is replaced through Where": (
        """<int64[2] keep = {-1, -1}, int64[1] five = {5}, int64 minus = {-1}, int64 one = {1}> {
        wanted = Concat <axis = 0> (five, keep)
        marks = Equal (wanted, minus)
        dims = Where (marks, one, wanted)
        y = Expand (x, dims) }""",
        [5, "a", "b"],
    ),
    "nodes come in any order": (
        "{ y = Concat <axis = 0> (turned, turned) turned = Transpose (x) }",
        ["2 * b", "a"],
    ),
    "Pad takes negative axes and crops": (
        """<int64[2] pads = {3, -1}, int64[1] axes = {-1}> { y = Pad (x, pads, "", axes) }""",
        ["a", "b + 2"],
    ),
    "ceil_mode starts no window in the padding": (
        """<int64[1] axes = {0}> {
        signal = Unsqueeze (x, axes)
        y = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (signal) }""",
        [1, "a", "b // 2 + 1"],
    ),
    "a Range counts down": (
        """<int64 zero = {0}, int64 step = {-3}> { n = Size (x) y = Range (n, zero, step) }""",
        ["(a * b + 2) // 3"],
    ),
    "a Range of floats": (
        """<float zero = {0}, float step = {0.5}> {
        n = Size (x) end = Cast <to = 1> (n) y = Range (zero, end, step) }""",
        ["2 * a * b"],
    ),
    "-1 restores what a Reshape merged": (
        """<int64[1] all = {-1}> {
        flat = Reshape (x, all)
        last = Shape <start = -1> (x)
        dims = Concat <axis = 0> (all, last)
        y = Reshape (flat, dims) }""",
        ["a", "b"],
    ),
    "Resize scales some axes by fractions": (
        """<float[1] scales = {1.5}> { y = Resize <axes = [1]> (x, "", scales) }""",
        ["a", "3 * b // 2"],
    ),
    "a shape feeds a Tile": ("{ dims = Shape (x) y = Tile (x, dims) }", ["a * a", "b * b"]),
    "a slice may end past the axis": (
        "<int64[1] start = {0}, int64[1] end = {5}> { y = Slice (x, start, end) }",
        ["min(a, 5)", "b"],
    ),
    "a slice runs backwards": (
        """<int64[1] start = {-1}, int64[1] end = {-9223372036854775807}, int64[1] axes = {1},
        int64[1] steps = {-2}> { y = Slice (x, start, end, axes, steps) }""",
        ["a", "(b + 1) // 2"],
    ),
    "a contrib op stands in the middle": (
        "{ smooth = com.microsoft.FastGelu (x) y = Transpose (smooth) }",
        ["b", "a"],
    ),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_formula(body, expected):
    proto = model(f"g (float[a, b] x) => (y) {body}", com_microsoft=1)
    assert shape(check(proto, *SIZES), "y") == expected


def test_broadcasting_two_symbols_merges_neither():
    proto = model("g (float[a] x, float[b] z) => (y) { y = Add (x, z) }")
    result = check(proto, {"a": 1, "b": 3}, {"a": 3, "b": 1}, {"a": 2, "b": 2})
    assert shape(result, "y") == ["max(a, b)"]
    assert [str(entry) for entry in result.requires] == ["a == b or a == 1 or b == 1"]
    check(proto, {"a": 0, "b": 1}, {"a": 1, "b": 0}, allow_empty=["a", "b"])


def test_an_uneven_split_has_a_shorter_last_part():
    proto = model("g (float[a] x) => (p, q) { p, q = Split <num_outputs = 2> (x) }")
    result = check(proto, {"a": 4}, {"a": 7})
    assert (shape(result, "p"), shape(result, "q")) == (["(a + 1) // 2"], ["a // 2"])


def test_squeezing_a_symbolic_dim_leaves_the_rank_open():
    proto = model("g (float[a, 1, 3] x) => (y) { y = Squeeze (x) }")
    assert shape(check(proto, {"a": 1}, {"a": 2}, resolved=False), "y") is None
    assert shape(check(proto, {"a": 2}, assume=["a > 1"]), "y") == ["a", 3]


def test_an_initializer_that_is_an_input_is_only_a_default():
    proto = model("g (float[a, 6] x, int64[2] dims) => (y) { y = Reshape (x, dims) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1, 3]), "dims"))
    check(proto, {"a": 2}, feeds={"dims": np.array([1, -1])}, resolved=False)
    assert shape(check(proto, {"a": 2}, freeze_initializers=True), "y") == ["2 * a", 3]


def test_a_function_carries_shape_values_in_and_out():
    text = """g (float[a, b] x) => (y) { dims = local.Doubled (x) y = ConstantOfShape (dims) }
    <domain: "local", opset_import: ["" : 21]>
    Doubled (v) => (w) { dims = Shape (v) w = Add (dims, dims) }"""
    assert shape(check(model(text, local=1), *SIZES), "y") == ["2 * a", "2 * b"]


def test_stored_types_never_feed_inference():
    proto = model("g (float[a, b] x) => (float[3, 3] y) { y = Transpose (x) }")
    result = shapeinfer.infer_shapes(proto)
    assert (shape(result, "y"), result.requires, result.conflicts) == (["b", "a"], [], [])
