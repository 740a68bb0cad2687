"""Sizes at which a formula has no value or wraps, and small graphs whose formulas explode."""

import pytest

import shapeinfer
from shapeinfer import limits
from shapeinfer.dims import SymbolTable
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from tests.oracle import check, model, shape

CONSTANTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3}, int64[1] rest = {-1},
    int64[1] end = {9223372036854775807}, int32[1] prime = {1000003}, bool yes = {1}>"""


def graph(nodes):
    return model(f"g (float[T] x, float[N] u) => (y) {CONSTANTS} {{ t = Shape (x) {nodes} }}")


def unless_empty(then, otherwise, after=""):
    return graph(f"""n = Shape (u) c = Equal (t, zero)
        y = If (c) <then_branch = a () => (p) {{ {then} }},
                    else_branch = b () => (q) {{ {otherwise} }}> {after}""")


def test_a_division_stays_behind_its_guard():
    proto = unless_empty("p = Identity (u)", "k = Mod (n, t) q = ConstantOfShape (k)")
    result = check(proto, {"T": 0, "N": 2}, {"T": 3, "N": 5}, allow_empty=["T"])
    assert shape(result, "y") == ["N if T == 0 else N % T"]


def test_a_divisor_that_turns_out_to_be_zero_in_a_branch_not_taken():
    then, otherwise = "p = ConstantOfShape (three)", "k = Div (three, t) q = ConstantOfShape (k)"
    proto = unless_empty(then, otherwise, "e = Reshape <allowzero = 1> (x, zero)")
    assert shape(check(proto, {"T": 0, "N": 2}, allow_empty=["T"]), "y") == [3]


def test_a_requirement_names_its_guard_before_it_divides():
    otherwise = "k = Concat <axis = 0> (t, rest) q = Reshape (u, k)"
    proto = unless_empty("p = Unsqueeze (u, zero)", otherwise)
    result = check(proto, {"T": 0, "N": 2}, allow_empty=["T"])
    assert [entry.condition for entry in result.requires] == ["T == 0 or N % T == 0"]


def test_a_sum_past_the_largest_integer_wraps():
    check(graph("a = Add (t, end) k = Max (a, one) y = ConstantOfShape (k)"), {"T": 2, "N": 1})


def test_a_product_in_32_bits_lists_its_bound():
    proto = graph("""a = Cast <to = 6> (t) b = Mul (a, prime) c = Cast <to = 7> (b)
        k = Mod (c, three) y = ConstantOfShape (k)""")
    largest = (2**31 - 1) // 1000003
    result = check(proto, {"T": largest, "N": 1})
    assert f"T <= {largest}" in [entry.condition for entry in result.assumptions]


def test_a_formula_that_doubles_in_each_step_is_named():
    steps = " ".join(
        f"m{k} = Constant <value_ints = [{97 - 2 * k}]> () r{k} = Mod (t{k}, m{k})"
        f" t{k + 1} = Add (r{k}, t{k})"
        for k in range(30)
    )
    result = check(graph(f"t0 = Identity (t) {steps} y = ConstantOfShape (t30)"), {"T": 5, "N": 1})
    assert len(str(result.to_dict())) < 100_000


def test_loops_nested_too_deep_are_left_open():
    nodes = "r8 = Concat <axis = 0> (v8, v8)"
    for k in reversed(range(8)):
        nodes = f"""r{k} = Loop (n, yes, v{k}) <body = b (int64 i{k}, bool c{k}, v{k + 1})
            => (d{k}, r{k + 1}) {{ d{k} = Identity (c{k}) {nodes} }}>"""
    result = shapeinfer.infer_shapes(graph(f"n = Size (x) v0 = Neg (x) {nodes} y = Neg (r0)"))
    passes = limits.SUBGRAPH_PASSES - result.solution._inference.solver.shared.passes_left
    assert passes < 10 * limits.NESTED_PASSES
    assert (shape(result, "y"), result.conflicts) == (None, [])


@pytest.mark.parametrize("modulus", [7, 32749])
def test_the_members_next_to_a_size(modulus):
    table = SymbolTable()
    symbol, known = table.symbol("n"), Knowledge(table, Smt())
    known.learn(symbol.dim % modulus == 3)
    domain = known.domain(symbol)
    for size in (4, modulus + 3, 10**6, 2**70):
        assert domain.above(size) == size + (3 - size) % modulus
        assert domain.below(size) == size - (size - 3) % modulus


def test_a_condition_that_fails_in_its_consequences_leaves_nothing_behind():
    table = SymbolTable()
    a, b, known = table.symbol("a").dim, table.symbol("b").dim, Knowledge(table, Smt())
    before = known.fork()
    known.learn(a * a * b == 50)
    assert not known.learn(a == 3)
    assert [str(test) for test in known.gained_over(before)] == ["a * a * b == 50"]
    assert known.simplify(a) is a


def test_a_remainder_by_a_size_is_a_size():
    proto = graph("n = Shape (u) r = Mod (t, n) pad = Sub (n, r) y = ConstantOfShape (pad)")
    assert not check(proto, {"T": 7, "N": 3}, {"T": 2, "N": 1}).requires


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_divisor_that_is_the_number_zero_is_a_conflict(op):
    proto = graph(f"d = Sub (t, three) y = {op} (three, d)")
    assert not shapeinfer.infer_shapes(proto, sizes={"T": 4}).conflicts
    (conflict,) = shapeinfer.infer_shapes(proto, sizes={"T": 3}).conflicts
    assert "cannot be 0" in conflict.message


def test_an_output_dim_that_is_a_multiple_of_a_new_name():
    result = shapeinfer.infer_shapes(graph("y = Neg (x)"), outputs={"y": ["2*k"]})
    assert [entry.condition for entry in result.requires] == ["T % 2 == 0"]


def test_an_inferred_input_dim_with_two_possible_sizes_gets_a_name():
    proto = model("""g (float[] x, float[4, 6] w) => (y) {
        y = Einsum <equation = "ij,jk->ik"> (x, w) }""")
    result = shapeinfer.infer_shapes(proto, outputs={"y": [5, 6]})
    assert shape(result, "x") == [5, "x_dim1"]
    assert [entry.condition for entry in result.requires] == ["x_dim1 == 1 or x_dim1 == 4"]


def test_every_size_fits_in_uint64():
    result = shapeinfer.infer_shapes(graph("y = Cast <to = 13> (t)"))
    assert {entry.source for entry in result.assumptions} == {"default"}
