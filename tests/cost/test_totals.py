"""Peaks against runs of onnxruntime, and the cost of branches, loops and functions."""

import itertools
import random

import numpy as np
import onnx
import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer.analysis.factored import factored
from shapeinfer.analysis.ranges import Between, highest, summed
from shapeinfer.dims import SymbolTable, choose, evaluate, maximum, minimum, parse
from shapeinfer.errors import ModelError
from tests.oracle import feeds_at, model, run_all
from tests.places import CORPUS, EXAMPLES, needs_corpus


def value(formula, **sizes):
    """Through the text, as a reader of the JSON would."""
    return eval(str(formula), sizes)


def cost_of(text, **options):
    return shapeinfer.infer_shapes(model(text), **options).cost().to_dict()


def peak_of_a_run(proto, feeds):
    tensors, nodes = feeds | run_all(proto, feeds), proto.graph.node
    born = {name: step for step, node in enumerate(nodes) for name in node.output}
    last = born | {name: step for step, node in enumerate(nodes) for name in node.input}
    last |= {output.name: len(nodes) for output in proto.graph.output}
    return max(
        sum(x.nbytes for name, x in tensors.items() if born.get(name, 0) <= step <= last[name])
        for step in range(len(nodes))
    )


@pytest.mark.parametrize(
    ("proto", "choices"),
    [
        (graphs.decoder(6), {"batch": (1, 3), "seq": (1, 40), "past": (1, 70)}),
        (graphs.unet(3), {"batch": (1, 2), "height": (8, 48), "width": (8, 16)}),
        (onnx.load(EXAMPLES / "attention.onnxtxt"), {"batch": (2,), "seq": (1, 2, 3, 4, 30)}),
    ],
    ids=["decoder", "unet", "attention"],
)
def test_the_peak_is_that_of_a_run(proto, choices):
    result = shapeinfer.infer_shapes(proto)
    cost = result.cost()
    for row in itertools.product(*choices.values()):
        sizes = dict(zip(choices, row))
        expected = peak_of_a_run(proto, feeds_at(result, sizes))
        assert value(cost.to_dict()["peak_bytes"], **sizes) == expected
        assert cost.peak_bytes.evaluate(sizes) == expected


def test_more_layers_leave_no_more_steps():
    few, many = (shapeinfer.infer_shapes(graphs.decoder(n)).cost().peaks for n in (6, 24))
    assert len(many) <= len(few) <= 8


def test_weights_are_no_activations():
    cost = cost_of(
        """g (float[n] x, float[1] default) => (y)
        <float[1] default = {1}, string[2] words = {"ab", "é"}> {
            c = Constant<value = float[1] {2}>()
            a = Add(x, c)
            y = Add(a, default)
        }"""
    )
    assert (cost["peak_bytes"], cost["weight_bytes"]) == ("8 * n", 4 + 4 + 4)


def test_four_bits_take_half_a_byte():
    graph = shapeinfer.Graph(outputs=["x"])
    graph.input("x", "int4", ["n"])
    graph.constant("w", np.zeros(7, "int4"))
    cost = shapeinfer.infer_shapes(graph).cost()
    assert (cost.peak_bytes.evaluate({"n": 5}), cost.weight_bytes) == (3, 4)


def test_strings_are_listed_as_unsized():
    assert cost_of("g (string[n] x) => (y) { y = Identity(x) }")["unsized"] == ["x", "y"]


def test_a_model_that_cannot_run_has_no_cost():
    with pytest.raises(ModelError, match="cannot run"):
        cost_of("g (float[2, 3] x) => (y) { y = MatMul(x, x) }")


ONCE = "y = MatMul(x, w)"
TWICE = (
    "h = MatMul(x, w) k = Concat<axis = 0>(h, h) j = ReduceSum(k) i = Add(h, j) y = MatMul(i, w)"
)
PORTS = "float[n, 3] x, float[3, 3] w"


def branching(condition, ports=PORTS):
    return f"""g ({ports}) => (z) {{ {condition}
        z = If<then_branch = a () => (y) {{ {ONCE} }}, else_branch = b () => (y) {{ {TWICE} }}>(c)
    }}"""


def plainly(body):
    return cost_of(f"g ({PORTS}) => (y) {{ {body} }}")


def test_an_open_branch_costs_its_larger_side():
    cost = cost_of(branching("", f"{PORTS}, bool c"))
    assert (cost["macs"], cost["bounded"]) == ("18 * n", ["z"])
    assert value(cost["peak_bytes"], n=9) == value(plainly(TWICE)["peak_bytes"], n=9) + 1


@pytest.mark.parametrize(("flag", "body"), [(True, ONCE), (False, TWICE)])
def test_a_value_decides_a_branch(flag, body):
    cost, plain = cost_of(branching("", f"{PORTS}, bool c"), values={"c": flag}), plainly(body)
    assert (cost["macs"], cost["bounded"]) == (plain["macs"], [])
    assert value(cost["peak_bytes"], n=9) == value(plain["peak_bytes"], n=9) + 1


LONG = "n1 = Shape<end = 1>(x) k1 = Constant<value_ints = [10]>() c = Greater(n1, k1)"


def test_sizes_decide_a_branch():
    macs = cost_of(branching(LONG))["macs"]
    assert [value(macs, n=n) for n in (10, 11)] == [180, 99]


def test_the_largest_size_may_lie_past_some_that_do_not_fit():
    cost = shapeinfer.infer_shapes(model(branching(LONG))).cost()
    taken = [value(cost.to_dict()["peak_bytes"], n=n) + cost.weight_bytes for n in range(1, 60)]
    assert taken != sorted(taken)
    for memory in range(60, 700, 37):
        expected = [n for n, size in enumerate(taken, 1) if size <= memory][-1:]
        assert [n for row in cost.fit(memory).rows for n in row.values()] == expected


def test_a_function_costs_what_its_nodes_do():
    function = f'<domain: "own", opset_import: ["" : 21]> f (x, w) => (y) {{ {TWICE} }}'
    proto = model(f"g ({PORTS}) => (y) {{ y = own.f(x, w) }} {function}", own=1)
    cost, plain = shapeinfer.infer_shapes(proto).cost().to_dict(), plainly(TWICE)
    assert (cost["macs"], cost["peak_bytes"]) == (plain["macs"], plain["peak_bytes"])


def looping(trips, body, ports=PORTS):
    return f"""g ({ports}) => (z) {{ {trips}
        z = Loop<body = b (int64 i, bool go, s) => (on, y) {{ on = Identity(go) {body} }}>(m, "", x)
    }}"""


ROWS = "n1 = Shape<end = 1>(x) m = Squeeze(n1)"
GROWING = "y = Concat<axis = 0>(s, x) h = MatMul(y, w)"


def test_a_loop_costs_its_trips():
    assert cost_of(looping(ROWS, "y = MatMul(s, w)"))["macs"] == "9 * n * n"


def test_trips_that_grow_are_summed():
    cost = cost_of(looping(ROWS, GROWING))
    for n in (1, 2, 7):
        assert value(cost["macs"], n=n) == sum(9 * n * (i + 2) for i in range(n))
    assert value(cost["peak_bytes"], n=7) >= 2 * 12 * 7 * 8  # `y` and `h` of the last trip


def test_trips_that_an_input_decides_stay_a_symbol():
    text = looping("", "y = MatMul(s, w)", f"{PORTS}, int64 m")
    cost = cost_of(text)
    assert (cost["macs"], cost["worst"]["macs"]) == ("9 * n * trips0", None)
    assert cost["symbols"] == {"trips0": {"node": "z", "min": 0, "max": None}}
    assert cost_of(text, values={"m": 4})["macs"] == "36 * n"


def test_a_loop_that_may_stop_early_has_a_worst_case():
    text = looping(ROWS, "y = MatMul(s, w)").replace(
        "on = Identity(go)", "top = ReduceMax<keepdims = 0>(s) on = IsNaN(top)"
    )
    assert cost_of(text)["worst"]["macs"] == "9 * n * n"


def test_a_scan_costs_its_length():
    body = "b (row) => (r) { r = MatMul(row, w) }"
    cost = cost_of(f"g ({PORTS}) => (y) {{ y = Scan<num_scan_inputs = 1, body = {body}>(x) }}")
    assert cost["macs"] == "9 * n"


def test_a_size_that_data_decides_stays_a_symbol():
    cost = cost_of(
        f"g ({PORTS}, bool[n] keep) => (y) {{ k = Compress<axis = 0>(x, keep) y = MatMul(k, w) }}"
    )
    assert (cost["macs"], cost["worst"]["macs"]) == ("9 * n0", "9 * n")
    assert value(cost["worst"]["peak_bytes"], n=5) == 36 + 60 + 5 + 60


def random_formula(rng, symbols, depth=3):
    if not depth:
        return rng.choice([*symbols, rng.randint(1, 5)])
    a, b = (random_formula(rng, symbols, depth - 1) for _ in range(2))
    c = rng.choice(symbols)
    return rng.choice(
        [a + b, a - b, a * b, a * c, a // 3, minimum(a, b), maximum(a, b), choose(c >= 3, a, b)]
    )


def test_texts_bounds_and_sums_of_random_formulas():
    rng, table = random.Random(0), SymbolTable()
    i, n = table.symbol("i"), table.symbol("n", low=1)
    bounded = summable = 0
    for _ in range(150):
        formula = random_formula(rng, [i.dim, n.dim])
        most, whole = highest(formula, {i: Between(0, n.dim - 1)}), summed(formula, i, n.dim)
        for size in (1, 2, 6):
            values = [evaluate(formula, {i: index, n: size}) for index in range(size)]
            assert value(factored(formula), i=size - 1, n=size) == values[-1]
            assert most is None or evaluate(most, {n: size}) >= max(values)
            assert whole is None or evaluate(whole, {n: size}) == sum(values)
        bounded, summable = bounded + (most is not None), summable + (whole is not None)
    assert bounded > 100
    assert summable > 20


def test_products_of_sums_are_factored():
    assert factored(parse("6*a*a + 18*a*b + 12*b*b")) in (
        "6 * (a + 2 * b) * (a + b)",
        "6 * (a + b) * (a + 2 * b)",
    )


@needs_corpus
@pytest.mark.parametrize(
    ("original", "changed"),
    [
        ("bert-legacy", "bert-ortopt"),
        ("llama-kv-legacy", "llama-kv-nbits"),
        ("llama-kv-dynamo", "llama-kv-opset23-dynamo"),
        ("unet-legacy", "unet-qoperator"),
        ("bilstm-legacy", "bilstm-qdynamic"),
    ],
)
def test_fusing_and_quantizing_keep_the_count(original, changed):
    sizes = {"batch": 2, "seq": 40, "past": 9, "height": 64, "width": 96}
    before, after = (
        shapeinfer.infer_shapes(CORPUS / "onnx" / f"{name}.onnx").cost().macs.evaluate(sizes)
        for name in (original, changed)
    )
    assert after == pytest.approx(before, rel=0.02)
