"""Patterns of real exports that the formulas and the solver have to see through."""

import numpy as np
import pytest

import shapeinfer
from tests.oracle import check, model, shape


def test_a_loop_counts_in_the_rank_that_its_body_declares():
    proto = model("""
        g (float[n, 4] x, float[n] like) => (y) <bool go = {1}> {
            trips = Size(like)
            y = Loop(trips, go) <body = b (int64[1] i, bool c) => (bool d, float[?, ?] row)
                <int64[1] one = {1}> {
                d = Identity(c)
                next = Add(i, one)
                row = Slice(x, i, next)
            }>
        }""")
    assert shape(check(proto, {"n": 1}, {"n": 3}), "y") == ["n", 1, 4]
    feeds = {"x": np.ones((3, 4), np.float32), "like": np.ones(3, np.float32)}
    assert shapeinfer.run(proto, feeds)["y"].shape == (3, 1, 4)


@pytest.mark.parametrize("rounding", ["Ceil", "Floor"])
@pytest.mark.parametrize("shift", [1.0, 0.5, -0.25])
def test_a_frame_count_is_a_rounded_quotient_plus_a_number(rounding, shift):
    proto = model(f"""
        g (bool[n] x) => (y) <float hop = {{6.0}}, float shift = {{{shift}}}> {{
            length = Shape(x)
            real = Cast<to = 1>(length)
            hops = Div(real, hop)
            frames = Add(hops, shift)
            whole = {rounding}(frames)
            count = Cast<to = 7>(whole)
            y = ConstantOfShape(count)
        }}""")
    result = check(proto, *({"n": n} for n in (*range(2, 16), *range(999_996, 1_000_002))))
    assert list(result.to_dict()["symbols"]) == ["n"]


@pytest.mark.parametrize("shift", [3, -2])
def test_a_roll_keeps_its_axis(shift):
    proto = model(f"""
        g (float[n] x) => (y) <int64[1] zero = {{0}}, int64[1] shift = {{{shift}}}> {{
            length = Shape(x)
            cut = Mod(shift, length)
            front = Slice(x, zero, cut)
            back = Slice(x, cut, length)
            y = Concat<axis = 0>(back, front)
        }}""")
    assert shape(check(proto, {"n": 1}, {"n": 2}, {"n": 3}, {"n": 9}), "y") == ["n"]


def test_the_tail_of_a_table_bounds_the_cache_and_the_tokens_together():
    proto = model("""
        g (float[past] a, float[seq] b, float[8] table) => (y) <int64[1] end = {8}> {
            keys = Concat<axis = 0>(a, b)
            length = Shape(keys)
            start = Sub(end, length)
            bias = Slice(table, start, end)
            y = Add(keys, bias)
        }""")
    result = check(proto, {"past": 7, "seq": 1}, {"past": 1, "seq": 8})  # one entry broadcasts
    assert [entry.condition for entry in result.requires] == ["past + seq <= 9"]


def test_a_remainder_by_a_size_is_printed_as_one():
    proto = model("""
        g (float[n] x, float[k] like) => (y) <int64[1] rest = {-1}> {
            width = Shape(like)
            target = Concat<axis = 0>(rest, width)
            y = Reshape(x, target)
        }""")
    result = check(proto, {"n": 6, "k": 3})
    assert [entry.condition for entry in result.requires] == ["n % k == 0"]


def test_a_broadcast_that_must_keep_one_side_is_one_condition():
    proto = model("""
        g (float[a] x, float[b] mask) => (y) {
            masked = Add(x, mask)
            y = Sub(masked, x)
            like = Shape(x)
            z = Reshape(y, like)
        }""")
    result = check(proto, {"a": 3, "b": 3}, {"a": 3, "b": 1})
    assert [entry.condition for entry in result.requires] == ["a == b or b == 1"]


def test_heads_that_are_split_by_another_inputs_batch_tie_the_two_batches():
    proto = model("""
        g (float[a, n, 8] x, float[b, n, 8] like) => (y) <int64[2] rest = {-1, 8}> {
            batch = Shape<end = 1>(like)
            target = Concat<axis = 0>(batch, rest)
            split = Reshape(x, target)
            y = Concat<axis = 2>(split, like)
        }""")
    result = check(proto, {"a": 2, "b": 2, "n": 3})
    assert [entry.condition for entry in result.requires] == ["a == b"]


def test_a_row_length_that_the_exporter_fixed_fixes_the_size():
    proto = model("""
        g (float[b, n] x) => (y) <int64[2] rows = {-1, 16}> {
            fixed = Reshape(x, rows)
            y = Concat<axis = 1>(fixed, x)
        }""")
    result = check(proto, {"b": 3, "n": 16})
    assert [entry.condition for entry in result.requires] == ["n == 16"]


def test_a_mask_that_must_not_stretch_its_tokens():
    proto = model("""
        g (float[n, t] x, float[m, u] mask) => (y) {
            masked = Add(x, mask)
            target = Shape(x)
            y = Reshape(masked, target)
        }""")
    result = check(proto, {"n": 2, "t": 3, "m": 1, "u": 3}, {"n": 2, "t": 3, "m": 2, "u": 1})
    assert [entry.condition for entry in result.requires] == [
        "m == n or m == 1",
        "t == u or u == 1",
    ]
