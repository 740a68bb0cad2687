"""How risks read: in the inputs' names, with each cause and each lead once."""

import shapeinfer
from tests.places import EXAMPLES
from tests.report.models import DECODER, infer, runs


def messages(text, **options):
    return [risk.message for risk in infer(text, **options).risks]


def test_two_readers_of_one_input_are_one_risk_with_the_narrower_range():
    text = """g (int64[n] ids, float[9] wide, float[4] narrow) => (p, q) {
        [a] p = Gather (wide, ids) [b] q = Gather (narrow, ids) }"""
    (risk,) = infer(text).risks
    assert (risk.message, risk.nodes) == ("ids must lie in -4..3", ["a", "b"])
    assert [runs(text, ids=[i], wide=(9,), narrow=(4,)) for i in (-5, -4, 3, 4)] == [0, 1, 1, 0]


def test_computed_indices_go_by_their_inputs():
    text = """g (int64[n] ids, int64[n] shift, float[9] table) => (y) {
        inner_name = Add (ids, shift) y = Gather (table, inner_name) }"""
    assert messages(text) == ["values made from ids, shift must lie in -9..8"]


def test_a_flag_names_its_branch():
    (risk,) = infer(DECODER).risks
    assert (risk.message, risk.safe_if) == ("with use_cache, needs past <= 3", "past <= 3")
    assert "safe if" not in str(infer(DECODER))


def test_each_branch_of_a_number_has_its_own_risk():
    text = """g (int64 rate, float[1, 1, n] x) => (y) <int64 high = {16000}> {
        is_high = Equal (rate, high)
        y = If (is_high) <
            then_branch = a () => (p) { p = MaxPool <kernel_shape = [9]> (x) },
            else_branch = b () => (q) { s = Constant <value = int64[2] {-1, 2}> ()
                r = Reshape (x, s) t = Constant <value = int64[3] {1, 1, -1}> ()
                q = Reshape (r, t) }> }"""
    assert messages(text) == [
        "with rate == 16000, needs n >= 9",
        "with rate != 16000, needs n % 2 == 0",
    ]


def test_a_branch_that_data_picks_is_named():
    text = """g (float[1, 1, n] x) => (y) <float zero = {0}> {
        sum = ReduceSum <keepdims = 0> (x) c = Greater (sum, zero)
        [pick] y = If (c) <then_branch = a () => (p) { p = Neg (x) },
            else_branch = b () => (q) { q = MaxPool <kernel_shape = [9]> (x) }> }"""
    assert messages(text) == ["in the else branch of pick, needs n >= 9"]


def test_a_size_without_a_name_is_no_question_mark():
    text = """g (int64[1] a, int64[1] b) => (y) { n = Sub (a, b) y = ConstantOfShape (n) }"""
    assert messages(text) == ["the values of a, b must fit: a size cannot be negative"]


def test_claims_of_one_cause_become_one():
    text = """g (float[n] x, bool[n] keep) => (p, q) <int64[2] s = {-1, 2}, int64[2] t = {-1, 3}> {
        kept = Compress <axis = 0> (x, keep) p = Reshape (kept, s) q = Reshape (kept, t) }"""
    assert messages(text) == ["needs n0 % 6 == 0, which depends on the values of x, keep"]


def test_a_node_that_is_sure_to_fail_is_one_risk():
    result = shapeinfer.infer_shapes(EXAMPLES / "decoder.onnxtxt", sizes={"past": 9})
    assert [risk.kind for risk in result.risks if "later_positions" in risk.nodes] == ["branch"]
