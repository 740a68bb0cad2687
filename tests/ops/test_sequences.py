import numpy as np
import pytest

import shapeinfer
from tests.ops.side_by_side import agree, refuses_alike, run_kernels
from tests.oracle import model, shape

SIZES = [{"n": 1, "m": 4}, {"n": 6, "m": 1}, {"n": 7, "m": 3}]


def test_items_keep_their_own_shapes_through_insert_and_erase():
    proto = model("""g (float[n,2] a, float[m,2] b, float[3] c) => (float[] y)
        <int64 zero = {0}, int64 back = {-1}, int32 one = {1}> {
        pair = SequenceConstruct(a, b)
        three = SequenceInsert(pair, c, back)
        middle = SequenceAt(three, one)
        last = SequenceAt(three, back)
        two = SequenceErase(three, one)
        y = ConcatFromSequence<axis = 0>(two)
        only = SequenceErase(two)
        first = SequenceAt(only, zero)
    }""")
    result = agree(proto, *SIZES)
    assert [shape(result, name) for name in ("middle", "last", "first")] == [
        [3],
        ["m", 2],
        ["n", 2],
    ]
    assert result["y"].shape[0].evaluate({"n": 2, "m": 5}) == 7


@pytest.mark.parametrize("keep", [0, 1])
def test_a_split_of_symbolic_length_is_stacked_again(keep):
    proto = model(f"""g (float[n,m] x) => (float[] y) <int64[1] axes = {{0}}> {{
        rows = SplitToSequence<keepdims = {keep}>(x)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(rows)
        count = SequenceLength(rows)
        dims = Unsqueeze(count, axes)
        filled = ConstantOfShape(dims)
    }}""")
    assert shape(agree(proto, *SIZES), "filled") == ["n"]


def test_only_chunks_of_one_lose_their_axis():
    proto = model("""g (float[n,2] x) => (float[] y) <int64 one = {1}, int64[2] ones = {1, 1}> {
        chunks = SplitToSequence<axis = 1, keepdims = 0>(x, one)
        y = SequenceAt(chunks, one)
        parts = SplitToSequence<axis = 1, keepdims = 0>(x, ones)
        z = SequenceAt(parts, one)
    }""")
    result = agree(proto, *SIZES)
    assert (shape(result, "y"), shape(result, "z")) == (["n"], ["n", 1])


def test_uneven_chunks_stay_formulas():
    proto = model("""g (float[m,n] x) => (float[] y)
        <int64 three = {3}, int64 zero = {0}, int64 back = {-1}> {
        chunks = SplitToSequence<axis = 1>(x, three)
        same = Identity(chunks)
        first = SequenceAt(same, zero)
        last = SequenceAt(same, back)
        y = ConcatFromSequence<axis = 1>(same)
    }""")
    result = agree(proto, *SIZES)
    assert shape(result, "y") == ["m", "n"]
    assert set(result.to_dict().get("symbols", "mn")) == {"m", "n"}


def test_torch_chunk_computes_its_size_from_the_shape():
    proto = model("""g (float[n,m] x) => (float[] y)
        <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
        dims = Shape(x)
        sizes = SplitToSequence<keepdims = 0>(dims)
        rows = SequenceAt(sizes, zero)
        more = Add(rows, one)
        half = Div(more, two)
        chunks = SplitToSequence(x, half)
        y = SequenceAt(chunks, one)
    }""")
    result = agree(proto, *SIZES[1:])
    assert [result["y"].shape[0].evaluate({"n": n}) for n in (2, 5, 8)] == [1, 2, 4]
    refuses_alike(proto, n=[1, 2, 3], m=[2])


def test_a_shape_is_built_in_a_sequence():
    proto = model("""g (float[n,m] x) => (float[] y) <int64[1] two = {2}> {
        none = SequenceEmpty<dtype = 7>()
        dims = Shape(x)
        some = SequenceInsert(none, dims)
        all = SequenceInsert(some, two)
        target = ConcatFromSequence<axis = 0>(all)
        y = ConstantOfShape(target)
    }""")
    assert shape(agree(proto, *SIZES), "y") == ["n", "m", 2]


def test_a_sequence_grows_in_a_loop():
    proto = model("""g (float[n,m] x) => (float[] y) <int64 zero = {0}, bool yes = {1}> {
        rows = SplitToSequence(x)
        steps = SequenceLength(rows)
        none = SequenceEmpty()
        all = Loop(steps, yes, none) <body = b (int64 i, bool go, seq(float) sofar)
            => (bool on, seq(float) more) {
            on = Identity(go)
            row = SequenceAt(rows, i)
            wide = Concat<axis = 1>(row, row)
            more = SequenceInsert(sofar, wide)
        }>
        y = ConcatFromSequence<axis = 0>(all)
    }""")
    result = agree(proto, *SIZES)
    assert [d.evaluate({"n": 3, "m": 5}) for d in result["y"].shape] == [3, 10]


def test_data_decides_the_size_of_an_item_at_a_run_time_position():
    proto = model("""g (float[n,2] a, float[m,2] b, int64 at) => (float[] y) {
        pair = SequenceConstruct(a, b)
        y = SequenceAt(pair, at)
    }""")
    for at in (-2, 1):
        rows, columns = shape(agree(proto, *SIZES, feeds={"at": np.array(at)}), "y")
        assert rows not in ("n", "m") and columns == 2


def test_items_of_an_input_sequence_may_differ():
    proto = model("""g (seq(float[k,2]) all) => (float[] y) <int64 zero = {0}, int64 one = {1}> {
        a = SequenceAt(all, zero)
        b = SequenceAt(all, one)
        y = ConcatFromSequence<axis = 0>(all)
    }""")
    agree(proto, feeds={"all": [np.ones((k, 2), np.float32) for k in (1, 4, 2)]})


def test_listed_sizes_run_backwards():
    proto = model("""g (float[n,m] x) => (float[] y) <int64[3] sizes = {2, 0, 3}, int64 at = {2}> {
        parts = SplitToSequence(x, sizes)
        y = SequenceAt(parts, at)
    }""")
    assert shape(agree(proto, {"n": 5, "m": 2}), "x") == [5, "m"]


@pytest.mark.parametrize(
    "body",
    [
        "parts = SplitToSequence(x)  y = SequenceAt(parts, k)",
        "parts = SplitToSequence(x)  y = SequenceErase(parts, k)",
        "parts = SplitToSequence(x)  y = SequenceInsert(parts, x, k)",
        "parts = SplitToSequence(x, two)  y = ConcatFromSequence<axis = 0, new_axis = 1>(parts)",
        "parts = SequenceConstruct(x, z)  y = ConcatFromSequence<axis = 1>(parts)",
    ],
)
def test_requirements(body):
    head = "g (float[n,2] x, float[3,2] z) => (float[] y) <int64 k = {-3}, int64 two = {2}>"
    refuses_alike(model(f"{head} {{ {body} }}"), n=range(1, 6))


@pytest.mark.parametrize(
    "body",
    [
        "none = SequenceEmpty()  y = ConcatFromSequence<axis = 0>(none)",
        "none = SequenceEmpty<dtype = 7>()  y = SequenceInsert(none, x)",
        "y = SequenceLength(x)",
        "none = Optional<type = float[2]>()  y = OptionalGetElement(none)",
    ],
)
def test_conflicts(body):
    assert shapeinfer.infer_shapes(model(f"g (float[2] x) => (float[] y) {{ {body} }}")).conflicts


def test_an_optional_passes_on_its_element():
    proto = model("""g (float[n,m] x, optional(float[n]) maybe) => (float[] y) {
        full = Optional(x)
        y = OptionalGetElement(full)
        z = OptionalGetElement(maybe)
        none = Optional<type = seq(float[2])>()
        has_full = OptionalHasElement(full)
        has_none = OptionalHasElement(none)
        has_maybe = OptionalHasElement(maybe)
    }""")
    result = agree(proto, {"n": 3, "m": 2}, feeds={"maybe": np.ones(3, np.float32)})
    assert (shape(result, "y"), shape(result, "z")) == (["n", "m"], ["n"])
    values = [result[f"has_{name}"].value for name in ("full", "none", "maybe")]
    assert values == [True, False, True]  # no run succeeds without the element of `maybe`
    del proto.graph.node[2]
    assert shapeinfer.infer_shapes(proto)["has_maybe"].value is None


def test_kernels_leave_their_sequence_unchanged():
    proto = model("""g (seq(float) all, float x) => (seq(float) y) {
        y = SequenceInsert(all, x)
        z = SequenceErase(all)
    }""")
    given = [np.zeros(())]
    seen = run_kernels(proto, {"all": given, "x": np.ones(())})
    assert (len(given), len(seen["y"]), len(seen["z"])) == (1, 2, 0)
