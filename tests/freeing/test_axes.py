"""Lengths and resolutions: the natural reading, its doubts, and refusals."""

import numpy as np
import pytest

from tests.freeing.exports import Source, doubted

IMAGE, SEQUENCE = "float[1, 4, h, w] x", "float[1, 4, t] x"
SQUARE = {"h": 4, "w": 4}
IMAGES = {
    "tokens and back": """flat = Reshape(x, [1, 4, $(h * w)])
        shares = Softmax(flat)
        y = Reshape(shares, [1, 4, $(h), $(w)])""",
    "tokens in the order of columns": """turned = Transpose<perm = [0, 1, 3, 2]>(x)
        flat = Reshape(turned, [1, 4, $(h * w)])
        sums = CumSum(flat, two)
        y = Reshape(sums, [1, 4, $(w), $(h)])""",
    "a Resize to a skip's size": """small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        large = Resize(small, "", "", [1, 4, $(h), $(w)])
        y = Concat<axis = 1>(x, large)""",
    "a mean spread out again": """mean = GlobalAveragePool(x)
        wide = Expand(mean, [1, 4, $(h), $(w)])
        y = Concat<axis = 1>(x, wide)""",
    "rows and columns end to end": """rows = ReduceMean<keepdims = 0>(x, [3])
        columns = ReduceMean<keepdims = 0>(x, [2])
        both = Concat<axis = 2>(rows, columns)
        y, rest = Split<axis = 2>(both, [$(h), $(w)])""",
}


@pytest.mark.parametrize("name", IMAGES)
def test_equal_sides_are_told_apart_without_a_doubt(name):
    assert Source(IMAGE, IMAGES[name], two=2).check(SQUARE, h=7, w=10).doubts == []


@pytest.mark.parametrize(
    "nodes",
    [
        "y = AveragePool<kernel_shape = [$(h), $(w)]>(x)",
        "y = MaxPool<kernel_shape = [$(h), 1]>(x)",
        "sum = ReduceSum(x, [2, 3])  y = Div(sum, area)",
        "flat = Reshape(x, [1, 4, -1])  best = ArgMax<axis = 2>(flat)  y = Mod(best, width)",
    ],
)
def test_a_choice_is_made_and_listed(nodes):
    source = Source(IMAGE, nodes, area=lambda h, w: np.float32(h * w), width=lambda h, w: w)
    assert "y" in doubted(source.check(SQUARE, h=7, w=10))


def test_windows_keep_their_size_and_grow_in_number():
    source = Source(
        IMAGE,
        """padded = Pad(x, [0, 0, 0, 0, 0, 0, $(-h % 4), $(-w % 4)])
        grid = Reshape(padded, [1, 4, $((h + 3) // 4), 4, $((w + 3) // 4), 4])
        windows = Transpose<perm = [0, 1, 2, 4, 3, 5]>(grid)
        y = ReduceMax(windows, [4, 5])""",
    )
    assert source.check({"h": 10, "w": 10}, h=7, w=16).requires == []


def test_a_pyramid_pools_to_the_same_cells():
    source = Source(
        IMAGE,
        """one = GlobalAveragePool(x)
        four = AveragePool<
            kernel_shape = [$(h // 2), $(w // 2)], strides = [$(h // 2), $(w // 2)]>(x)
        y = Add(four, one)""",
    )
    assert doubted(source.check({"h": 8, "w": 8}, h=6, w=12)) == {"four"}


def test_lopsided_pads_of_a_first_stride_are_tensorflows_same():
    pads = "[$(h % 2), $(w % 2), 1, 1]"
    source = Source(IMAGE, f"y = Conv<strides = [2, 2], pads = {pads}>(x, k)", k=(2, 4, 3, 3))
    assert doubted(source.check(SQUARE, h=7, w=10)) == {"y"}


@pytest.mark.parametrize(
    "nodes",
    [
        "long = Conv<pads = [2, 2]>(x, k)  y = Slice(long, [0], [$(t)], [2])",
        "short = Conv(x, k)  last = Slice(x, [$(2 - t)], [$(2**62)], [2])  y = Add(short, last)",
        """front = Slice(x, [0], [$(t - 2)], [2])
        back = Slice(x, [$(t - 2)], [$(t)], [2])
        y = Concat<axis = 2>(back, front)""",
        "y = Gather<axis = 2>(x, [$(t - 1)])",
        "y, order = TopK(x, [$(t)])",
        """most = ArgMax<axis = 2>(x)
        is_early = Less(positions, most)
        mask = Cast<to = 1>(is_early)
        y = Mul(x, mask)""",
    ],
)
def test_a_length_is_freed(nodes):
    source = Source(SEQUENCE, nodes, k=(4, 4, 3), positions=lambda t: np.arange(t))
    source.check({"t": 12}, t=7)


@pytest.mark.parametrize("number", [12, 1 / 12, 11])
def test_a_number_that_may_be_a_size_is_doubted(number):
    source = Source(SEQUENCE, "most = ReduceMax(x, [2])  y = Mul(most, n)", n=np.float32(number))
    assert doubted(source.check({"t": 12}, t=7)) == {"n", "y"}


@pytest.mark.parametrize(
    ("nodes", "blame"),
    [
        ("y = Add(x, table)", ["table", "y"]),
        ("flat = Flatten(x)  y = Gemm(flat, dense)", ["dense", "y"]),
        (
            "most = ReduceMax(x, [2])  scaled = Mul(most, table)  y = Add(x, scaled)",
            ["table", "scaled", "y"],
        ),
        ("a, b, y = Split<axis = 2, num_outputs = 3>(x)", ["a"]),
        ("rest = Slice(x, [1], [$(2**62)], [2])  y = Add(rest, shorter)", ["shorter", "y"]),
        (
            """a = Gather<axis = 2>(x, [0])  b = Gather<axis = 2>(x, [1])
            c = Gather<axis = 2>(x, [2])  y = Sum(a, b, c)""",
            ["v2", "c"],
        ),
    ],
)
def test_what_is_tied_to_a_length_is_blamed(nodes, blame):
    source = Source(SEQUENCE, nodes, table=(1, 4, 3), dense=(12, 2), shorter=(1, 4, 2))
    assert source.refusal({"t": 3}, "t").blame == blame


def test_a_map_that_had_shrunk_to_one_cell_is_doubted():
    source = Source(IMAGE, "y = Conv<strides = [4, 4]>(x, k)", k=(2, 4, 3, 3))
    assert doubted(source.check(SQUARE, h=7, w=12)) == {"y"}


def test_a_single_window_is_refused():
    source = Source(IMAGE, "y = Reshape(x, [1, 4, 1, 4, 1, 4])")
    assert "single window" in str(source.refusal(SQUARE, "h", "w"))


def test_a_sampling_grid_is_tied_to_its_image():
    source = Source(IMAGE, "y = GridSample(x, grid)", grid=(1, 4, 4, 2))
    assert source.refusal(SQUARE, "h", "w").blame == ["grid", "y"]


def test_a_refusal_says_what_can_be_freed():
    source = Source("float[batch, 4, t] x", "y = Add(x, table)", table=(4, 6))
    lines = str(source.refusal({"batch": 1, "t": 6}, "batch", "t")).splitlines()
    assert (lines[0], lines[-1]) == ("cannot free t:", "batch can be freed.")


def test_as_many_indices_as_the_old_length_are_a_doubt():
    source = Source(
        "float[1, n] x, int64[1, 1] by",
        "twice = Tile(x, [1, 2]) at = Add(count, by) [roll] y = GatherElements<axis=1>(twice, at)",
        count=lambda n: np.arange(n)[None],
    )
    assert "roll" in doubted(source.freed({"n": 6}, ["n"]))


@pytest.mark.parametrize(
    ("nodes", "number"),
    [
        ("sum = ReduceSum(x, [2])  y = Div(sum, n)", lambda t: t**0.5),
        ("y = Mul(x, n)", lambda t: t**-0.5),
        ("turned = Transpose<perm = [0, 2, 1]>(x)  d = Div(x, n)  y = MatMul(d, turned)", float),
    ],
)
def test_a_scale_that_only_the_length_explains_follows_it(nodes, number):
    source = Source(SEQUENCE, nodes, n=lambda t: np.float32(number(t)))
    assert doubted(source.check({"t": 10}, t=7)) >= {"n"}


@pytest.mark.parametrize(("width", "number"), [(10, 10**0.5), (100, 10), (100, 10**0.5)])
def test_a_scale_that_a_fixed_width_explains_stays(width, number):
    nodes = "turned = Transpose<perm = [0, 2, 1]>(x)  d = Div(turned, n)  y = MatMul(d, x)"
    source = Source(f"float[1, {width}, t] x", nodes, n=np.float32(number))
    assert doubted(source.check({"t": 10}, t=7)) == {"n", "d"}


def test_a_count_that_was_moved_into_a_product():
    source = Source("float[4, t] x", "y = Gemm<alpha = $(1 / t), transB = 1>(x, x)")
    assert doubted(source.check({"t": 10}, t=7)) == {"y"}


def test_a_split_that_mirrors_the_windows_is_a_grid():
    source = Source(
        SEQUENCE,
        """windows = Reshape(x, [1, 4, $(t // 3), 3])
        near = Softmax(windows)
        flat = Reshape(near, [1, 4, $(t)])
        grid = Reshape(flat, [1, 4, 3, $(t // 3)])
        y = Softmax<axis = 2>(grid)""",
    )
    source.check({"t": 12}, t=18)


def test_a_pad_of_0_fills_up_to_a_skip():
    source = Source(
        SEQUENCE,
        """small = MaxPool<kernel_shape = [2], strides = [2]>(x)
        large = ConvTranspose<strides = [2]>(small, k)
        padded = Pad(large, [0, 0, 0, 0, 0, $(t % 2)])
        y = Concat<axis = 1>(x, padded)""",
        k=(4, 4, 2),
    )
    assert "padded" in doubted(source.check({"t": 12}, t=7))


def test_a_target_with_the_ratio_of_the_sides_is_refused():
    source = Source(IMAGE, 'y = Resize(x, "", "", [1, 4, 24, 18])')
    assert source.refusal({"h": 40, "w": 30}, "h", "w").blame == ["v0", "y"]
    assert doubted(source.check({"h": 40, "w": 40}, h=7, w=10)) == {"v0", "y"}


def test_a_cut_far_from_the_ends_and_the_middle_is_refused():
    nodes = """a = Slice(x, [0], [28], [2])  b = Slice(x, [28], [40], [2])
        y = Concat<axis = 2>(b, a)"""
    assert {"v1", "a"} <= {*Source(SEQUENCE, nodes).refusal({"t": 40}, "t").blame}


def test_a_loop_over_a_fixed_number_of_chunks_is_refused():
    source = Source(
        SEQUENCE,
        """y = Loop(trips, "") <body = chunk (int64 i, bool go) => (bool on, float[1, 4, 1] most) {
            on = Identity(go)
            start = Mul(i, [4])
            end = Add(start, [4])
            part = Slice(x, start, end, [2])
            most = ReduceMax(part, [2])
        }>""",
        trips=lambda t: t // 4,
    )
    assert source.refusal({"t": 12}, "t").blame == ["trips", "y", "part"]


def test_a_loop_over_a_list_of_offsets_is_refused():
    source = Source(
        SEQUENCE,
        """y = Loop("", yes) <body = bag (int64 i, bool go) => (bool on, float[1, 4, 1] most) {
            on = Less(i, one)
            first = Add(i, [0])  second = Add(i, [1])  third = Add(i, [2])
            start = Slice(offsets, first, second)
            end = Slice(offsets, second, third)
            part = Slice(x, start, end, [2])
            most = ReduceMax(part, [2])
        }>""",
        yes=True,
        one=1,
        offsets=lambda t: np.array([0, t // 2, t]),
    )
    assert source.refusal({"t": 12}, "t").blame[0] == "offsets"


def test_an_average_to_a_few_cells_needs_another_map_to_bear_it_out():
    pool = "small = AveragePool<kernel_shape = [4], strides = [4]>(x)\n"
    assert Source(SEQUENCE, pool + "y = Relu(small)").refusal({"t": 12}, "t").blame == ["small"]
    nodes = pool + "other = Conv<strides = [4]>(x, k)  y = Add(small, other)"
    Source(SEQUENCE, nodes, k=(4, 4, 4)).check({"t": 12}, t=21)


def test_the_logarithm_of_a_length_follows_it():
    nodes = "sum = ReduceLogSumExp(x, [2])  y = Sub(sum, n)"
    source = Source(SEQUENCE, nodes, n=lambda t: np.float32(np.log(t)))
    assert doubted(source.check({"t": 12}, t=7)) == {"n", "y"}


def test_boxes_are_scaled_by_the_sides_if_those_differed():
    nodes = "boxes = ReduceMax<keepdims = 0>(x, [2, 3])  y = Mul(boxes, sides)"
    source = Source(IMAGE, nodes, sides=lambda h, w: np.float32([w, h, w, h]))
    assert doubted(source.check({"h": 6, "w": 8}, h=7, w=10)) == {"sides", "y"}
    assert source.refusal({"h": 8, "w": 8}, "h", "w").blame == ["sides", "y"]


def test_a_trim_before_a_split_leaves_a_multiple():
    nodes = "even = Slice(x, [0], [$(t - t % 4)], [2])  y = Reshape(even, [1, 4, $(t // 4), 4])"
    Source(SEQUENCE, nodes).check({"t": 10}, t=17)


def test_a_count_of_topk_that_divides_the_length_is_doubted():
    source = Source(SEQUENCE, "y, order = TopK(x, [3])")
    assert doubted(source.check({"t": 12}, t=7)) == {"v0", "y"}


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_indices_that_unfold_an_axis_are_counted_anew(stride, order):
    def table(t):
        return (np.arange(0, t - 2, stride)[:, None] + np.arange(3)).transpose(order)

    source = Source(SEQUENCE, "y = Gather<axis = 2>(x, table)", table=table)
    assert doubted(source.check({"t": 12}, t=7)) == {"table", "y"}


def test_indices_that_stop_before_the_end_are_no_windows():
    table = np.arange(5)[:, None] + np.arange(3)
    source = Source(SEQUENCE, "y = Gather<axis = 2>(x, table)", table=table)
    assert source.refusal({"t": 12}, "t").blame == ["table", "y"]


def test_what_may_be_a_single_chunk_is_doubted():
    nodes = "chunks = Reshape(x, [1, 1, $(t), 4])  y = MatMul(chunks, k)"
    source = Source("float[1, t, 4] x", nodes, k=(4, 2))
    assert doubted(source.check({"t": 6}, t=9)) == {"v0", "chunks"}
