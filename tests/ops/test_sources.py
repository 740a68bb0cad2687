import numpy as np
import pytest

import shapeinfer
from shapeinfer.errors import ModelError
from tests.ops.models import one_node
from tests.ops.side_by_side import agree_lowered
from tests.oracle import model, shape

SIZES = ({"N": 1, "M": 7}, {"N": 6, "M": 2})
X = "float[N, 3, M] x"


@pytest.mark.parametrize(
    ("opset", "value"),
    [
        (7, "value = float[2, 1] {1, 2}"),
        (9, "value = int32 {4}"),
        (12, "value_int = 3"),
        (13, "value_ints = [1, 2, 3]"),
        (19, "value_float = 1.5"),
        (21, "value_floats = [1.5, 2.5]"),
        (21, 'value_string = "a"'),
        (21, 'value_strings = ["a", "b"]'),
    ],
)
def test_constant(opset, value):
    agree_lowered(one_node(f"Constant<{value}>()", "", opset))


def test_a_constant_has_one_value():
    with pytest.raises(ModelError, match="exactly one"):
        shapeinfer.infer_shapes(one_node("Constant<value_int=1, value_float=1.0>()", "", 13))


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (7, "Identity(x)"),
        (21, "Identity(x)"),
        (7, "Size(x)"),
        (21, "Size(x)"),
        (7, "Shape(x)"),
        (15, "Shape<start=1>(x)"),
        (19, "Shape<start=-9, end=-1>(x)"),
        (21, "Shape<start=2, end=1>(x)"),
        (21, "Shape<end=9>(x)"),
    ],
)
def test_what_is_made_of_a_tensor(opset, node):
    agree_lowered(one_node(node, X, opset), *SIZES)


@pytest.mark.parametrize(("opset", "value"), [(9, ""), (20, "<value = int64[1] {7}>")])
def test_constant_of_shape(opset, value):
    text = f"g ({X}) => (float[] y) {{ s = Shape(x)  y = ConstantOfShape{value}(s) }}"
    agree_lowered(model(text, opset), *SIZES)


@pytest.mark.parametrize("dims", [[], [2, 0]])
def test_constant_of_an_empty_shape(dims):
    agree_lowered(one_node("ConstantOfShape(s)", "", 20, s=dims))


def test_constant_of_a_negative_shape_is_a_conflict():
    assert shapeinfer.infer_shapes(one_node("ConstantOfShape(s)", "", 20, s=[2, -1])).conflicts


@pytest.mark.parametrize(
    ("dtype", "numbers"),
    [
        ("int64", (3, 200, 2)),
        ("int32", (10, 4, -4)),
        ("int16", (5, 5, 1)),
        ("int64", (0, 5, -1)),
        ("float", (0, 1, 0.1)),
        ("float", (1, -1, -0.3)),
        ("double", (0, 2.1, 0.7)),
    ],
)
def test_range_of_numbers(dtype, numbers):
    scalars = {name: (dtype, number) for name, number in zip("abc", numbers)}
    agree_lowered(one_node("Range(a, b, c)", "", 11, **scalars))


@pytest.mark.parametrize(
    ("dtype", "code", "step"), [("int64", 7, 2), ("int32", 6, -3), ("float", 1, 0.5)]
)
def test_range_of_sizes(dtype, code, step):
    text = f"""g (float[N] x, float[M] z) => ({dtype}[] y) <{dtype} step = {{{step}}}> {{
        n = Size(x)  m = Size(z)  a = Cast<to={code}>(n)  b = Cast<to={code}>(m)
        y = Range(a, b, step)
    }}"""
    result = agree_lowered(model(text), *SIZES, {"N": 3, "M": 3})
    assert set(result.symbols) == {"N", "M"}


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_range_of_data(dtype):
    proto = one_node("Range(a, b, c)", f"{dtype} b", 11, a=(dtype, 1), c=(dtype, 2))
    result = agree_lowered(
        proto, feeds={"b": np.array(8, "float32" if dtype == "float" else dtype)}
    )
    assert result.to_dict()["symbols"][shape(result, "y")[0]]["kind"] == "data"


@pytest.mark.parametrize("step", [("int64", 0), ("int32", 1), ("int64[2]", "1, 1")])
def test_bad_ranges_are_a_conflict(step):
    proto = one_node("Range(a, b, c)", "", 11, a=("int64", 0), b=("int64", 4), c=step)
    assert shapeinfer.infer_shapes(proto).conflicts
