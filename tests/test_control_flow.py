import numpy as np
import pytest

import shapeinfer
from shapeinfer import limits
from tests.oracle import check, feeds_at, model, run_all, shape

SIZES = [{"N": 1, "T": 1}, {"N": 3, "T": 2}, {"N": 2, "T": 7}]


def conditions(result):
    return [entry.condition for entry in result.requires]


def branching(condition, then, otherwise, after="z = Identity (y)"):
    return model(f"""g (float[N, T] x, bool flag) => (z)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] four = {{4}},
         int64[2] rows = {{-1, 4}}> {{
          t = Shape <start = 1> (x)
          c = {condition}
          y = If (c) <then_branch = a () => (p) {{ {then} }},
                      else_branch = b () => (q) {{ {otherwise} }}>
          {after}
        }}""")


def test_a_decided_condition_takes_its_branch():
    proto = branching("Greater (t, zero)", "p = Transpose (x)", "q = Squeeze (x, one)")
    assert shape(check(proto, *SIZES), "z") == ["T", "N"]


def test_a_condition_on_a_size_gives_a_conditional_formula():
    proto = branching("Greater (t, four)", "p = Concat <axis = 0> (x, x)", "q = Identity (x)")
    assert shape(check(proto, *SIZES), "z") == ["2 * N if T >= 5 else N", "T"]


@pytest.mark.parametrize("flag", [True, False])
def test_a_condition_on_data_gives_a_bounded_symbol(flag):
    proto = branching("Identity (flag)", "p = Concat <axis = 0> (x, x)", "q = Identity (x)")
    result = check(proto, *SIZES, feeds={"flag": np.array(flag)})
    assert shape(result, "z") == ["n0", "T"]
    assert result.to_dict()["symbols"]["n0"] == {
        "kind": "data",
        "node": "y",
        "min": 1,
        "max": "2 * N",
        "reason": "flag decides it; --value fixes that",
    }


def test_what_one_branch_requires_does_not_leak():
    proto = branching(
        "Identity (flag)", "p = Squeeze (x, one)", "q = ReduceSum <keepdims = 0> (x, one)"
    )
    result = check(proto, *SIZES, feeds={"flag": np.array(False)})
    assert shape(result, "x") == ["N", "T"]
    assert not result.requires


def test_what_both_branches_require_is_required():
    proto = branching("Identity (flag)", "p = Squeeze (x, one)", "n = Neg (x) q = Squeeze (n, one)")
    assert conditions(shapeinfer.infer_shapes(proto)) == ["T == 1"]


def test_a_branch_that_cannot_run_settles_the_condition():
    proto = branching("Greater (t, four)", "p = Squeeze (x, one)", "q = Identity (x)")
    result = check(proto, {"N": 2, "T": 4})
    assert (conditions(result), shape(result, "z")) == (["T <= 4"], ["N", "T"])
    with pytest.raises(Exception, match="Squeeze"):
        run_all(proto, feeds_at(result, {"N": 2, "T": 5}))


def test_a_branch_whose_rank_later_nodes_reject_settles_the_condition():
    after = "z = Transpose <perm = [1, 0]> (y)"
    proto = branching("Equal (t, one)", "p = Squeeze (x, one)", "q = Identity (x)", after)
    result = check(proto, {"N": 2, "T": 3})
    assert (conditions(result), shape(result, "z")) == (["T >= 2"], ["T", "N"])


def test_ranks_that_differ_stay_open_until_the_condition_is_decided():
    proto = branching("Equal (t, one)", "p = Squeeze (x, one)", "q = Identity (x)")
    assert shape(shapeinfer.infer_shapes(proto), "z") is None
    assert shape(check(proto, {"N": 2, "T": 3}, assume=["T > 1"]), "z") == ["N", "T"]
    assert shape(shapeinfer.infer_shapes(proto, outputs={"x": [None, 1]}), "z") == ["N"]


def test_shape_values_pass_through_both_branches():
    after = "z = ConstantOfShape (y)"
    proto = branching("Greater (t, four)", "p = Identity (four)", "q = Identity (t)", after)
    assert shape(check(proto, *SIZES), "z") == ["min(T, 4)"]


def test_nested_subgraphs_read_outer_names():
    inner = """p = If (flag) <then_branch = c () => (r) { r = Transpose (x) },
                              else_branch = d () => (u) { v = Neg (x) u = Transpose (v) }>"""
    proto = branching("Identity (flag)", inner, "q = Transpose (x)")
    assert shape(check(proto, *SIZES), "z") == ["T", "N"]


def looping(header, body, start="x", goes_on="go = Identity (cond)", each="out = Identity (i)"):
    return model(f"""g (float[N, T] x, int64 steps) => (last, stacked)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64[1] axis1 = {{1}},
         bool yes = {{1}}, float[1, 1] seed = {{0}}, float limit = {{0}}> {{
          dims = Shape (x)
          t = Gather (dims, one)
          begins = Less (zero, t)
          last, count, stacked = Loop ({header}, {start}, zero)
              <body = b (int64 i, bool cond, state, int64 k) => (go, next, k2, out) {{
            k2 = Add (k, two)
            {body}
            {goes_on}
            {each}
          }}>
        }}""")


GROW = "column = ReduceSum (x, axis1) next = Concat <axis = 1> (state, column)"
KEEP = "next = Identity (state)"


def test_the_trip_count_comes_from_a_dim_and_state_grows_with_it():
    result = check(looping("t, yes", GROW), *SIZES)
    assert (shape(result, "last"), shape(result, "stacked")) == (["N", "2 * T"], ["T"])
    assert str(result["count"].value.item()) == "2 * T"


@pytest.mark.parametrize(
    ("comparison", "trips"),
    [
        ("Less (k2, t)", "(T + 1) // 2"),
        ("LessOrEqual (k2, t)", "T // 2 + 1"),
        ("Less (i, t)", "T + 1"),
    ],
)
def test_the_trip_count_comes_from_a_counter(comparison, trips):
    proto = looping('"", begins', KEEP, goes_on=f"go = {comparison}")
    assert shape(check(proto, *SIZES), "stacked") == [trips]


def test_a_counter_that_must_meet_its_end():
    goes_on = "j = Add (i, one) met = Equal (j, t) go = Not (met)"
    assert shape(check(looping('"", yes', KEEP, goes_on=goes_on), *SIZES), "stacked") == ["T"]


def test_an_early_exit_is_a_data_symbol():
    goes_on = "sum = ReduceSum <keepdims = 0> (state) go = Less (sum, limit)"
    result = check(looping("t, yes", GROW, goes_on=goes_on), *SIZES)
    assert (shape(result, "last"), shape(result, "stacked")) == (["N", "T + n0"], ["n0"])
    assert (result.symbols["n0"].min, str(result.symbols["n0"].max)) == (1, "T")


@pytest.mark.parametrize("steps", [0, 1, 4])
def test_a_loop_may_run_no_times(steps):
    proto = looping("steps, yes", GROW, each="out = Identity (x)")
    result = check(proto, *SIZES, feeds={"steps": np.array(steps)})
    assert shape(result, "last") == ["N", "T + n0"]


def test_what_the_body_requires_holds_only_if_it_runs():
    each = "out = Squeeze (x, axis1)"
    assert not shapeinfer.infer_shapes(looping("steps, yes", KEEP, each=each)).requires
    assert conditions(shapeinfer.infer_shapes(looping("t, yes", KEEP, each=each))) == ["T == 1"]


def test_an_index_by_the_counter_bounds_the_trip_count():
    proto = looping("t, yes", KEEP, each="out = Gather (x, i)")
    assert conditions(check(proto, {"N": 3, "T": 2})) == ["N >= T"]


def test_a_slice_by_the_counter_has_one_element():
    each = "a = Reshape (i, axis1) e = Add (a, axis1) out = Slice (x, a, e, axis1)"
    proto = looping('"", begins', KEEP, goes_on="j = Add (i, one) go = Less (j, t)", each=each)
    assert shape(check(proto, *SIZES), "stacked") == ["T", "N", 1]


def test_state_that_settles_after_one_iteration():
    proto = looping("t, yes", "next = Add (state, x)", start="seed")
    assert shape(check(proto, *SIZES), "last") == ["N", "T"]


def test_state_that_doubles_is_widened():
    result = check(looping("t, yes", "next = Concat <axis = 0> (state, state)"), *SIZES)
    assert shape(result, "last")[1] == "T"


def test_a_sequence_built_in_a_loop():
    proto = model("""g (float[N, T] x) => (y) <int64 one = {1}> {
        dims = Shape (x)
        t = Gather (dims, one)
        none = SequenceEmpty ()
        all = Loop (t, "", none)
            <body = b (int64 i, bool c, seq(float) s) => (go, seq(float) more) {
            go = Identity (c)
            column = Gather <axis = 1> (x, i)
            more = SequenceInsert (s, column)
        }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
    }""")
    assert shape(check(proto, *SIZES), "y") == ["T", "N"]


def test_scan_along_other_axes():
    proto = model("""g (float[N] first, float[N, T] x) => (last, all) {
        last, all = Scan (first, x) <num_scan_inputs = 1, scan_input_axes = [1],
            scan_output_axes = [-1], scan_input_directions = [1], body = b (s, e) => (sum, twice) {
                sum = Add (s, e)
                twice = Concat <axis = 0> (sum, e)
        }>
    }""")
    result = check(proto, *SIZES)
    assert (shape(result, "last"), shape(result, "all")) == (["N"], ["2 * N", "T"])
    feeds = feeds_at(result, SIZES[2])
    np.testing.assert_allclose(
        shapeinfer.run(proto, feeds)["all"], run_all(proto, feeds)["all"], 1e-6
    )


def test_scan_of_opset_8_has_a_batch_axis():
    text = """g (float[N, 2] first, float[N, T, 2] x) => (last, all) {
        last, all = Scan ("", first, x) <num_scan_inputs = 1,
            body = b (float[2] s, float[2] e) => (float[2] sum, float[2] out) {
                sum = Add (s, e) out = Identity (sum) }>
    }"""
    assert shape(check(model(text, opset=8), *SIZES), "all") == ["N", "T", 2]


def test_sequence_map_applies_its_body_to_each_member():
    proto = model("""g (float[N, T] x) => (y) {
        rows = SplitToSequence (x)
        turned = SequenceMap (rows)
            <body = b (float[] row) => (float[] column) { column = Transpose (row) }>
        y = ConcatFromSequence <axis = 1> (turned)
    }""")
    assert shape(check(proto, *SIZES), "y") == ["T", "N"]


def test_a_function_is_solved_for_each_call_with_its_attributes():
    text = """g (float[N, T] x) => (a, b) {
        a = local.Twice (x)
        b = local.Twice <along = 1> (x)
    }
    <domain: "local", opset_import: ["" : 21]>
    Twice <along: int = 0> (v) => (w) { w = Concat <axis: int = @along> (v, v) }"""
    result = check(model(text, local=1), *SIZES)
    assert (shape(result, "a"), shape(result, "b")) == (["2 * N", "T"], ["N", "2 * T"])


@pytest.mark.parametrize("other", ["Less (i, t)", "Less (sum, limit)"])
def test_a_counter_that_starts_past_its_end_leaves_the_exit_to_another_test(other):
    goes_on = f"""stop = Sub (t, two) met = Equal (i, stop) on = Not (met)
        sum = ReduceL1 <keepdims = 0> (state) more = {other} go = And (on, more)"""
    check(looping('"", yes', KEEP, goes_on=goes_on), *SIZES)


def test_the_bound_on_a_stacked_size_holds_only_if_the_loop_runs():
    proto = model("""g (float[T] x) => (y)
        <int64 three = {3}, int64[1] a = {3}, int64[1] b = {-1}> {
        t = Size (x)
        n = Sub (t, three)
        y = Loop (n, "") <body = b (int64 i, bool c) => (go, found) {
            go = Identity (c)
            part = Slice (x, a, b)
            found = NonZero (part)
        }>
    }""")
    assert shape(check(proto, {"T": 1}, {"T": 6}), "y")[0] == "max(T - 3, 0)"


def test_two_states_that_settle_alike():
    proto = model("""g (float[N, T] x) => (h, c) <float[1, 1] seed = {0}> {
        n = Size (x)
        h, c = Loop (n, "", seed, seed) <body = b (int64 i, bool on, h0, c0) => (go, h1, c1) {
            go = Identity (on) h1 = Add (h0, x) c1 = Mul (c0, x)
        }>
    }""")
    result = check(proto, *SIZES)
    assert shape(result, "h") == shape(result, "c") == ["N", "T"]


def test_widening_ends_where_the_body_rules_out_its_first_iteration():
    doubling = "r = Mod (one, i) next = Concat <axis = 0> (state, state)"
    result = shapeinfer.infer_shapes(looping("steps, yes", doubling))
    assert shape(result, "last") is not None
    assert limits.SUBGRAPH_PASSES - result.solution._inference.solver.shared.passes_left < 20
