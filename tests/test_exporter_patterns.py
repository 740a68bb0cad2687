"""Shape arithmetic as exporters write it for real architectures, checked against onnxruntime."""

import itertools

import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import shapeinfer
from tests.oracle import check, feeds_at, model, run_all, shape


def conditions(result):
    return [entry.condition for entry in result.requires]


def assert_requires_what_runs(proto, **ranges):
    """The requirements hold at exactly those sizes of the grid at which onnxruntime runs."""
    result = shapeinfer.infer_shapes(proto)
    for numbers in itertools.product(*ranges.values()):
        sizes = dict(zip(ranges, numbers))
        try:
            runs = bool(run_all(proto, feeds_at(result, sizes)))
        except (Fail, InvalidArgument, RuntimeException):
            runs = False
        assert all(entry.test.evaluate(sizes) for entry in result.requires) == runs, sizes


def patches(extra):
    """Blocks of 4 by 4, as many as fit once `extra` is added to each side."""
    return model(f"""
        g (float[b, h, w] x) => (y) <int64[1] four = {{4}}, int64[1] extra = {{{extra}}}> {{
            batch = Shape<end = 1>(x)
            sides = Shape<start = 1>(x)
            padded = Add(sides, extra)
            counts = Div(padded, four)
            rows, columns = Split<num_outputs = 2>(counts)
            target = Concat<axis = 0>(batch, rows, four, columns, four)
            y = Reshape(x, target)
        }}""")


@pytest.mark.parametrize("extra", [0, 3])
def test_cutting_into_patches_requires_each_side_to_divide(extra):
    result = check(patches(extra), {"b": 2, "h": 8, "w": 12})
    assert conditions(result) == ["h % 4 == 0", "w % 4 == 0"]


@pytest.mark.parametrize("extra", [0, 1, 2, 3])
def test_sides_that_can_make_up_for_each_other_are_not_required_one_by_one(extra):
    assert_requires_what_runs(patches(extra), b=[1], h=[2, 3, 4, 5, 6], w=[4, 6, 7, 8, 16, 20])


def grid(root, tokens):
    return model(f"""
        g (float[{tokens}] x) => (y) <float half = {{0.5}}> {{
            flat = Flatten<axis = 0>(x)
            count = Shape<start = 1>(flat)
            real = Cast<to = 1>(count)
            root = {root}
            side = Cast<to = 7>(root)
            target = Concat<axis = 0>(side, side)
            y = ConstantOfShape(target)
        }}""")


@pytest.mark.parametrize("root", ["Sqrt(real)", "Pow(real, half)"])
@pytest.mark.parametrize(
    ("tokens", "side"), [("n, n", "n"), ("n, 9, n", "3 * n"), ('"n + 2", "n + 2"', "n + 2")]
)
def test_the_side_of_a_square_grid_is_a_formula(root, tokens, side):
    result = check(grid(root, tokens), {"n": 1}, {"n": 37})
    assert shape(result, "y") == [side, side]


@pytest.mark.parametrize("tokens", ["n", "n, 2, n", 'n, "n + 1"'])
def test_the_root_of_what_is_no_square_is_a_rounded_symbol(tokens):
    result = check(grid("Sqrt(real)", tokens), {"n": 2}, {"n": 37})
    assert shape(result, "y") == ["r0", "r0"]


def test_a_signal_is_resampled_by_its_hop_length():
    proto = model("""
        g (float[n] x) => (y) <float[1] scale = {0.0033333334}> { y = Resize(x, "", scale) }""")
    result = check(proto, *({"n": n} for n in (300, 599, 600, 2_999_999, 3_000_000)))
    assert shape(result, "y") == ["n // 300"]


def test_a_mask_with_sizes_of_its_own_cannot_stretch_what_is_reshaped_back():
    proto = model("""
        g (float[b, n] x, float[c, m] mask) => (y) {
            masked = Add(x, mask)
            like = Shape(x)
            y = Reshape(masked, like)
        }""")
    assert not any("*" in condition for condition in conditions(shapeinfer.infer_shapes(proto)))
    assert_requires_what_runs(proto, b=[1, 2], n=[1, 2], c=[1, 2, 3], m=[1, 2])


def test_the_repeats_of_one_axis_are_written_as_a_one_hot_vector():
    proto = model("""
        g (float[b, 1, 3] x, float[k] like) => (y)
            <int64[1] axis = {1}, int64[1] zero = {0}, int64 rank = {3}, int64[1] one = {1}> {
            count = Shape(like)
            values = Concat<axis = 0>(one, count)
            row = OneHot(axis, rank, values)
            repeats = Squeeze(row, zero)
            y = Tile(x, repeats)
        }""")
    assert shape(check(proto, {"b": 2, "k": 5}), "y") == ["b", "k", 3]


def test_a_shape_is_reversed_as_a_sequence():
    proto = model("""
        g (float[h, w] x) => (y) <int64[1] zero = {0}, int64[1] two = {2}> {
            sides = Shape(x)
            row = Unsqueeze(sides, zero)
            turned = ReverseSequence<batch_axis = 0, time_axis = 1>(row, two)
            target = Squeeze(turned, zero)
            y = ConstantOfShape(target)
        }""")
    assert shape(check(proto, {"h": 2, "w": 5}), "y") == ["w", "h"]


def test_nearly_equal_parts_are_some_long_ones_and_then_short_ones():
    proto = model("""
        g (float[n] x) => (a, b, c) <int64[1] one = {1}, int64[1] parts = {3}> {
            length = Shape(x)
            short = Div(length, parts)
            long = Add(short, one)
            extra = Mod(length, parts)
            others = Sub(parts, extra)
            longs = Tile(long, extra)
            shorts = Tile(short, others)
            sizes = Concat<axis = 0>(longs, shorts)
            a, b, c = Split(x, sizes)
        }""")
    result = check(proto, *({"n": n} for n in range(1, 8)))
    assert [shape(result, name) for name in "abc"] == [
        ["(n + 2) // 3"],
        ["(n + 1) // 3"],
        ["n // 3"],
    ]
