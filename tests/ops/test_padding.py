import numpy as np
import pytest

import shapeinfer
from shapeinfer.ops.padding import Pad
from tests.ops.models import graph, unranked
from tests.ops.side_by_side import accepts, is_rejected, sweep
from tests.oracle import shape


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("pads", ["0, 2, 1, 1", "1, -1, 0, 2", "0, 3, 0, -2"])
def test_every_mode(mode, pads):
    proto = graph("float[2,a] x", f'y = Pad<mode="{mode}">(x, p)', f"int64[4] p = {{{pads}}}")
    sweep(proto, a=[1, 2, 3, 4, 5, 6])


def test_cutting_needs_enough_to_cut():
    proto = graph("float[a] x", "y = Pad(x, p)", "int64[2] p = {-2, -1}")
    sweep(proto, a=[2, 3, 4])


def test_an_empty_tensor_needs_nothing_to_reflect():
    proto = graph("float[a,2] x", 'y = Pad<mode="reflect">(x, p)', "int64[4] p = {0, 3, 0, 0}")
    sweep(proto, a=[0, 1])


def test_chosen_axes_and_a_value():
    constants = "int64[4] p = {1, 2, 0, 3}, float v = {7}, int64[2] axes = {-1, 0}"
    result = sweep(graph("float[a,2,b] x", "y = Pad(x, p, v, axes)", constants), a=[0, 2], b=[3])
    assert shape(result, "y") == ["a + 5", 2, "b + 1"]


def test_pads_as_attributes():
    sweep(graph("float[a] x", "y = Pad<pads=[1, 2], value=3.0>(x)", opset=10), a=[2])
    oldest = graph("float[a] x", "y = Pad<paddings=[1, 2]>(x)", opset=1)
    assert shape(shapeinfer.infer_shapes(oldest), "y") == ["a + 3"]


def test_padding_up_to_a_multiple():
    body = """n = Shape(x) m = Neg(n) missing = Mod(m, four) p = Pad(missing, front)
        y = Pad(x, p)"""
    proto = graph("float[a] x", body, "int64 four = {4}, int64[2] front = {1, 0}")
    assert sweep(proto, a=[1, 4, 5])["y"].shape[0].evaluate({"a": 9}) == 12


def test_pads_that_only_a_run_tells():
    sweep(graph("float[a] x, int64[2] p", "y = Pad(x, p)"), {"p": np.array([2, -1])}, a=[3])


def test_pad_runs_backwards():
    proto = graph("float[1] x", "y = Pad(x, p)", "int64[4] p = {0, 1, 0, 2}")
    result = shapeinfer.infer_shapes(unranked(proto, "x"), outputs={"y": [2, 8]})
    assert shape(result, "x") == [2, 5]


def test_symmetric_padding_repeats_the_edge():
    g = shapeinfer.Graph()
    g.add(Pad("symmetric"), [g.input("x", "float32", ["a"]), g.constant("p", [2, 0])], "y")
    result = shapeinfer.infer_shapes(g)
    assert [accepts(result, {"a": size}) for size in (1, 2)] == [False, True]
    assert Pad("symmetric").eval(np.array([1, 2]), np.array([2, 0])).tolist() == [2, 1, 1, 2]


def test_each_axis_has_two_pads():
    assert is_rejected(graph("float[2,2] x", "y = Pad(x, p)", "int64[2] p = {1, 1}"))


def test_center_crop_pad():
    body = "y = CenterCropPad(x, both) z = CenterCropPad<axes=[-1]>(x, last)"
    proto = graph("float[a,b] x", body, "int64[2] both = {4, 3}, int64[1] last = {2}")
    sweep(proto, a=[1, 7], b=[1, 3, 6])
