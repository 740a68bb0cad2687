import numpy as np
import pytest

import shapeinfer
from tests.ops.models import graph
from tests.ops.side_by_side import is_rejected, sweep
from tests.oracle import shape


@pytest.mark.parametrize("options", ["axis=0", "largest=0", "largest=1"])
def test_top_k_needs_k_elements_and_keeps_ties_in_order(options):
    proto = graph("float[a,b] x", f"r = Sign(x) y, i = TopK<{options}>(r, k)", "int64[1] k = {3}")
    sweep(proto, a=[2, 3], b=[2, 7])


def test_top_k_of_opset_1():
    sweep(graph("float[a] x", "y, i = TopK<k=2>(x)", opset=9), a=[1, 2, 3])


def test_top_k_of_at_most_all():
    body = "n = Shape(x) k = Min(n, most) y, i = TopK(x, k)"
    sweep(graph("float[a] x", body, "int64[1] most = {3}"), a=[1, 3, 5])


def test_a_k_that_only_a_run_tells_is_one_symbol():
    proto = graph("float[a] x, int64[1] k", "y, i = TopK(x, k)")
    result = sweep(proto, {"k": np.array([2])}, a=[4])
    assert shape(result, "y") == shape(result, "i") == ["n0"]


@pytest.mark.parametrize("options", ["sorted=0", "sorted=1", "axis=0", "axis=-1, sorted=0"])
def test_unique(options):
    proto = graph("float[a,b] x", f"r = Sign(x) y, i, j, n = Unique<{options}>(r)")
    result = sweep(proto, a=[1, 2, 9], b=[2, 7])
    assert shape(result, "i") == shape(result, "n") == ["n0"]


def test_unique_of_a_constant():
    result = sweep(graph("", "y = Unique(x)", "int64[4] x = {3, 1, 3, 2}"))
    assert result["y"].value.tolist() == [1, 2, 3]


def test_unique_strings():
    proto = graph("string[a,2] x", "y, i = Unique<axis=0, sorted=0>(x)")
    sweep(proto, {"x": np.array([["b", "a"], ["a", "c"], ["b", "a"]], object)}, a=[3])


@pytest.mark.parametrize("options", ["", "<axis=0>", "<axis=-1>"])
def test_compress_by_a_condition_of_any_length(options):
    proto = graph("float[a,2] x, bool[b] keep", f"y = Compress{options}(x, keep)")
    sweep(proto, a=[1, 3], b=[0, 2, 7])


def test_one_mask_picks_one_count():
    body = "y = Compress<axis=0>(x, keep) z = NonZero(keep)"
    result = sweep(graph("float[a,2] x, bool[a] keep", body), a=[1, 6])
    assert (shape(result, "y"), shape(result, "z")) == (["n0", 2], [1, "n0"])


def test_compress_by_a_constant_follows_a_shape():
    body = "s = Shape(x) t = Compress(s, keep) y = ConstantOfShape(t)"
    proto = graph("float[a,2,b] x", body, "bool[3] keep = {1, 0, 1}")
    assert shape(sweep(proto, a=[3], b=[4]), "y") == ["a", "b"]


def test_reverse_sequence():
    proto = graph("float[t,b,2] x", "y = ReverseSequence(x, n)", "int64[2] n = {3, 0}")
    sweep(proto, t=[2, 3, 4], b=[2])


@pytest.mark.parametrize("centered", [0, 1])
@pytest.mark.parametrize("limits", ["", ", most, overlap", ", most, overlap, least"])
def test_non_max_suppression(centered, limits):
    body = f"p = Abs(boxes) y = NonMaxSuppression<center_point_box={centered}>(p, scores{limits})"
    constants = "int64[1] most = {4}, float[1] overlap = {0.1}, float[1] least = {0.5}"
    proto = graph("float[2,n,4] boxes, float[2,3,m] scores", body, constants)
    assert shape(sweep(proto, n=[1, 12], m=[1, 12]), "y") == ["n0" if limits else 0, 3]


def test_non_max_suppression_is_bounded():
    body = "y = NonMaxSuppression(boxes, scores, most)"
    proto = graph("float[1,100,4] boxes, float[1,2,100] scores", body, "int64[1] most = {4}")
    assert not shapeinfer.infer_shapes(proto, outputs={"y": [8, 3]}).conflicts
    assert shapeinfer.infer_shapes(proto, outputs={"y": [9, 3]}).conflicts


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[2,2] x, bool[2,2] c", "y = Compress(x, c)"),
        ("float[3,2] x, int64[3] n", "y = ReverseSequence(x, n)"),
        ("float[1,3,5] b, float[1,1,3] s", "y = NonMaxSuppression(b, s)"),
    ],
)
def test_conflicts(inputs, body):
    assert is_rejected(graph(inputs, body))
