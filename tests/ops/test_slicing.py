import numpy as np
import pytest

import shapeinfer
from tests.ops.models import one_node
from tests.ops.side_by_side import agree_lowered, refuses_alike
from tests.oracle import shape

END, INT32_END = 2**63 - 1, 2**31 - 1
SIZES = [{"N": n, "M": 9 - n} for n in (1, 3, 8)]
X = "float[N, M] x"


@pytest.mark.parametrize(
    "attributes", ["starts=[1], ends=[-1]", "starts=[-4, 0], ends=[1000, 5], axes=[1, 0]"]
)
def test_slice_by_attributes(attributes):
    agree_lowered(one_node(f"Slice<{attributes}>(x)", X, 9), *SIZES)


@pytest.mark.parametrize(
    ("opset", "bounds"),
    [
        (10, {"starts": [0, 2], "ends": [5, END]}),
        (11, {"starts": [-2], "ends": [10**9], "axes": [-1]}),
        (13, {"starts": [1, -1], "ends": [-1, -END - 1], "axes": [1, 0], "steps": [3, -2]}),
        (13, {"starts": [-5], "ends": [-END], "axes": [0], "steps": [-1]}),
        (13, {"starts": [END], "ends": [2], "axes": [0], "steps": [-1]}),
        (13, {"starts": [4], "ends": [END], "axes": [0], "steps": [-1]}),
        (13, {"starts": [4], "ends": [INT32_END], "axes": [1], "steps": [-3]}),
        (13, {"starts": [0], "ends": [END], "axes": [1], "steps": [END]}),
        (13, {"starts": [3], "ends": [2]}),
    ],
)
def test_slice(opset, bounds):
    agree_lowered(one_node(f"Slice(x, {', '.join(bounds)})", X, opset, **bounds), *SIZES)


def test_slice_with_int32_steps_and_no_axes():
    bounds = {name: ("int32[1]", n) for name, n in (("a", -1), ("b", 0), ("step", -2))}
    agree_lowered(one_node('Slice(x, a, b, "", step)', X, 13, **bounds), *SIZES)


def test_slice_clamps_to_a_symbolic_dim():
    result = shapeinfer.infer_shapes(one_node("Slice(x, a, b)", X, 13, a=[0], b=[5]))
    assert shape(result, "y") == ["min(N, 5)", "M"]


def test_slice_by_data():
    proto = one_node("Slice(x, a, b)", f"{X}, int64[1] b", 13, a=[1])
    result = agree_lowered(proto, *SIZES, feeds={"b": np.array([4])})
    assert result.to_dict()["symbols"][shape(result, "y")[0]]["kind"] == "data"


@pytest.mark.parametrize(("axes", "steps"), [([0, 1], [1, 0]), ([0, 2], [1, 1]), ([1, -1], [1, 1])])
def test_bad_slices_are_a_conflict(axes, steps):
    proto = one_node("Slice(x, a, b, c, d)", X, 13, a=[0, 0], b=[1, 1], c=axes, d=steps)
    assert shapeinfer.infer_shapes(proto).conflicts


@pytest.mark.parametrize(
    ("opset", "node", "constants"),
    [
        (7, "Split<axis=1>(x)", {}),
        (11, "Split<axis=-1, split=[4, 2]>(x)", {}),
        (13, "Split<axis=1>(x)", {}),
        (13, "Split<axis=1>(x, sizes)", {"sizes": [0, 6]}),
        (18, "Split<axis=-1>(x, sizes)", {"sizes": [1, 5]}),
    ],
)
def test_split(opset, node, constants):
    proto = one_node(node, X, opset, "y, z", **constants)
    agree_lowered(proto, {"N": 3, "M": 6})
    refuses_alike(proto, N=[2], M=[5, 6, 8])


def test_split_with_a_shorter_last_part():
    proto = one_node("Split<num_outputs=3>(x)", X, 18, "a, b, c")
    agree_lowered(proto, *({"N": n, "M": 2} for n in (3, 5, 7, 9)))


def test_split_by_data():
    proto = one_node("Split(x, sizes)", f"{X}, int64[2] sizes", 13, "y, z")
    agree_lowered(proto, {"N": 5, "M": 2}, feeds={"sizes": np.array([2, 3])})


@pytest.mark.parametrize(("opset", "axis"), [(7, 1), (11, -1), (13, 1)])
def test_concat(opset, axis):
    proto = one_node(f"Concat<axis={axis}>(x, z, x)", f"{X}, float[K, 2] z", opset)
    agree_lowered(proto, {"N": 3, "M": 4, "K": 3})
    refuses_alike(proto, N=[1, 2], M=[3], K=[1, 2])


def test_a_part_follows_from_the_whole():
    proto = one_node("Concat<axis=1>(x, z)", "float[] x, float[N, 2] z", 13)
    assert shape(shapeinfer.infer_shapes(proto, outputs={"y": [3, 7]}), "x") == [3, 5]
