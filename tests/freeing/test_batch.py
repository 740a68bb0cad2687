"""Each row of the freed model is what the source computes."""

import numpy as np
import pytest

from tests.deploying.running import op_types
from tests.freeing.exports import Source, doubted, weights

SOURCES = {
    "heads merged with the batch": Source(
        "float[5, batch, 8] x",
        """h = Reshape(x, [5, $(batch * 4), 2])
        q = Transpose<perm = [1, 0, 2]>(h)
        k = Transpose<perm = [1, 2, 0]>(h)
        s = MatMul(q, k)
        y = Reshape(s, [$(batch), 4, 5, 5])""",
    ),
    "rows merged for a Gemm": Source(
        "float[batch, 4, 3] x",
        """flat = Reshape(x, [-1, 3])
        p = Gemm(flat, w)
        y = Reshape(p, [$(batch), 4, 2])""",
        w=(3, 2),
    ),
    "a class token": Source(
        "float[batch, 4, 3] x",
        "y = Concat<axis = 1>(token, x)",
        token=lambda batch: np.repeat(weights(1, 1, 3), batch, 0),
    ),
    "a learned state": Source(
        "float[4, batch, 3] x",
        'y = RNN<hidden_size = 2>(x, w, r, "", "", state)',
        w=(1, 2, 3),
        r=(1, 2, 2),
        state=lambda batch: np.repeat(weights(1, 1, 2), batch, 1),
    ),
    "an Expand and a Tile": Source(
        "float[batch, 2, 3] x",
        """a = Expand(q, [$(batch), 2, 3])
        b = Tile(q, [$(batch), 1, 1])
        y = Concat<axis = 1>(a, x, b)""",
        q=(1, 2, 3),
    ),
    "a mask read through a table of rows and positions": Source(
        "int64[batch, 5] mask",
        "y = GatherND(mask, places)",
        places=lambda batch: np.moveaxis(np.indices((batch, 5)), 0, -1)[:, None, None],
    ),
    "the last token of each row": Source(
        "float[batch, 4, 3] x, int64[batch] last",
        """flat = Reshape(x, [$(batch * 4), 3])
        places = Add(last, offsets)
        y = Gather(flat, places)""",
        offsets=lambda batch: np.arange(batch) * 4,
    ),
    "neighbours listed for all rows": Source(
        "float[batch, 4, 3] x, int64[batch, 6] near",
        """flat = Reshape(x, [$(batch * 4), 3])
        moved = Add(near, offsets)
        places = Reshape(moved, [-1, 1])
        found = GatherND(flat, places)
        y = Reshape(found, [$(batch), 6, 3])""",
        offsets=lambda batch: np.arange(batch)[:, None] * 4,
    ),
    "the batch as channels": Source(
        "float[batch, 2, 4, 4] x",
        """turned = Transpose<perm = [1, 0, 2, 3]>(x)
        deep = SpaceToDepth<blocksize = 2>(turned)
        mean = GlobalAveragePool(deep)
        less = Sub(deep, mean)
        wide = DepthToSpace<blocksize = 2>(less)
        y = Transpose<perm = [1, 0, 2, 3]>(wide)""",
    ),
    "a Resize to sizes": Source(
        "float[batch, 1, 2, 2] x", 'y = Resize(x, "", "", [$(batch), 1, 4, 4])'
    ),
    "a write into zeros": Source(
        "float[2, batch, 3] x",
        "y = ScatterND(zeros, places, x)",
        zeros=lambda batch: np.zeros((4, batch, 3), np.float32),
        places=[[0], [2]],
    ),
    "a branch": Source(
        "float[batch, 6] x, bool[1] flag",
        """y = If(flag) <
            then_branch = a () => (p) { p = Reshape(x, [$(batch), 2, 3]) },
            else_branch = b () => (q) { n = Neg(x) q = Reshape(n, [$(batch), 2, 3]) }>""",
    ),
    "a loop from a zero state": Source(
        "float[batch, 6] x",
        """y = Loop(trips, "", zeros) <body = b (int64 i, bool go, float[] s) => (bool on, t) {
            on = Identity(go)
            parts = Reshape(x, [$(batch), 2, 3])
            t = Add(s, parts) }>""",
        trips=3,
        zeros=lambda batch: np.zeros((batch, 2, 3), np.float32),
    ),
    "a quantised Reshape": Source(
        "float[batch, 6] x",
        """q = QuantizeLinear(x, scale)
        r = Reshape(q, [$(batch), 2, 3])
        y = DequantizeLinear(r, scale)""",
        scale=np.float32(0.05),
    ),
}


@pytest.mark.parametrize("old", [1, 2, 4])
@pytest.mark.parametrize("name", SOURCES)
def test_a_batch_is_freed_without_a_doubt(name, old):
    freed = SOURCES[name].check({"batch": old}, batch=3)
    assert freed.doubts == [] and freed.requires == []
    assert "different rows equals the fixed model" in freed.checks[-1]


def test_a_transpose_that_was_dropped_at_batch_1_is_put_back():
    class Optimised(Source):
        def at(self, batch):
            turn = "Identity" if batch == 1 else "Transpose<perm = [0, 2, 1, 3]>"
            return Source(self.ports, self.nodes.replace("TURN", turn), **self.constants).at(
                batch=batch
            )

    source = Optimised(
        "float[5, batch, 3] x",
        """both = GRU<hidden_size = 4, direction = "bidirectional">(x, w, r)
        turned = TURN(both)
        y = Reshape(turned, [5, $(batch), 8])""",
        w=(2, 12, 3),
        r=(2, 12, 4),
    )
    assert "Transpose" in op_types(source.check({"batch": 1}, batch=3).model)


def test_a_target_stays_a_constant_where_it_can():
    freed = SOURCES["rows merged for a Gemm"].check({"batch": 1}, batch=3)
    assert op_types(freed.model) == ["Reshape", "Gemm", "Reshape"]


@pytest.mark.parametrize("opset", [8, 9, 11, 13])
def test_new_nodes_keep_to_the_opset(opset):
    token = SOURCES["a class token"]
    Source(token.ports, token.nodes, opset, **token.constants).check({"batch": 1}, batch=3)


def test_a_squeeze_without_axes_keeps_a_larger_batch():
    source = Source(
        "float[batch, 4, 1] x",
        """bare = Squeeze(x)
        scores = MatMul(bare, w)
        shares = Softmax<axis = -1>(scores)
        y = Reshape(shares, [-1, 2])""",
        w=(4, 2),
    )
    assert source.check({"batch": 1}, batch=3).doubts == []


@pytest.mark.parametrize(
    ("nodes", "old"),
    [
        ("mean = ReduceMean(x, [0])  y = Sub(x, mean)", 1),
        ("sum = ReduceSum(x, [0])  mean = Div(sum, count)  y = Sub(x, mean)", 2),
        ("turned = Transpose(x)  y = MatMul(x, turned)", 1),
        ("turned = Transpose(x)  y = MatMul(x, turned)", 4),
    ],
)
def test_rows_that_met_still_meet_with_a_doubt(nodes, old):
    source = Source("float[batch, 4] x", nodes, count=lambda batch: np.float32(batch))
    freed = source.check({"batch": old}, batch=3)
    assert any("mixes the rows" in doubt.message for doubt in freed.doubts)
    assert len(freed.checks) == 1


def test_dynamic_quantisation_is_checked_on_equal_rows():
    source = Source(
        "float[batch, 6] x",
        """q, scale, zero = DynamicQuantizeLinear(x)
        back = DequantizeLinear(q, scale, zero)
        y = Reshape(back, [$(batch), 2, 3])""",
    )
    freed = source.check({"batch": 1}, batch=3)
    assert doubted(freed) == {"q"} and "equal rows" in freed.checks[-1]


def test_a_constant_whose_rows_differ_is_blamed():
    source = Source("float[batch, 3] x", "y = Add(x, table)", table=(4, 3))
    assert source.refusal({"batch": 4}, "batch").blame == ["table", "y"]


def test_a_list_of_what_all_rows_hold_is_refused():
    assert Source("float[batch, 3] x", "y = NonZero(x)").refusal({"batch": 1}, "batch").blame == [
        "y"
    ]


def test_a_stack_of_rows_keeps_the_batch_apart():
    source = Source(
        "float[batch, 3] x",
        """less = Neg(x)
        a = Reshape(x, [1, $(batch), 3])
        b = Reshape(less, [1, $(batch), 3])
        both = Concat<axis = 0>(a, b)
        y = Transpose<perm = [1, 0, 2]>(both)""",
    )
    assert source.check({"batch": 1}, batch=3).doubts == []


def test_each_row_marks_its_own_place_in_zeros():
    source = Source(
        "int64[batch, 1] at",
        "places = Concat<axis=1>(rows, at) y = ScatterND(zeros, places, ones)",
        rows=lambda batch: np.arange(batch)[:, None],
        zeros=lambda batch: np.zeros((batch, 5), np.float32),
        ones=lambda batch: np.ones(batch, np.float32),
    )
    source.check({"batch": 1}, batch=3)


@pytest.mark.parametrize("nodes", ["y = Sub(x, x)", "sum = ReduceSum(x, [0])  y = Sub(x, sum)"])
def test_a_mean_over_one_row_that_was_dropped_is_refused(nodes):
    assert Source("float[batch, 4] x", nodes).refusal({"batch": 1}, "batch").blame == ["y"]


def test_a_sum_of_one_row_that_is_divided_by_1_is_a_mean():
    nodes = "sum = ReduceSum(x, [0])  mean = Div(sum, n)  y = Sub(x, mean)"
    source = Source("float[batch, 4] x", nodes, n=lambda batch: np.float32(batch))
    assert "n" in doubted(source.check({"batch": 1}, batch=3))


def test_a_bare_squeeze_that_kept_the_batch_is_doubted():
    source = Source("float[batch, 4, 1] x", "y = Squeeze(x)")
    assert doubted(source.check({"batch": 2}, batch=3)) == {"y"}
