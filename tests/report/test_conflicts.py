"""Which faults a user is told of, where their chains lead, and whether the advice works."""

import numpy as np
import onnxruntime
import pytest

import shapeinfer
from tests.oracle import model
from tests.places import EXAMPLES

UNET = EXAMPLES / "unet.onnxtxt"
CLASSIFIER = """g (float[1, 3, h, w] x, float[8, 3, 3, 3] k, float[288, 10] fc) => (y) {
    [conv] c = Conv (x, k)
    [pool] p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
    [flat] f = Flatten (p)
    [dense] y = MatMul (f, fc) }"""
BRANCHES = """g (float[n] x, bool c) => (y) <int64[2] s = {-1, 2}, int64[2] t = {-1, 4}> {
    y = If (c) <then_branch = a () => (p) { [pairs] p = Reshape (x, s) },
                else_branch = b () => (q) { [fours] q = Reshape (x, t) }> }"""


def infer(text, **options):
    return shapeinfer.infer_shapes(model(text), **options)


def lines(text, **options):
    (conflict,) = infer(text, **options).conflicts
    return [line.strip() for line in conflict.lines]


@pytest.mark.parametrize(
    ("options", "name", "sizes"),
    [
        ({"inputs": {"image": [1, 1, 64, 70]}}, "width", [64, 80]),
        ({"assume": ["height == 250"]}, "height", [240, 256]),
        ({"assume": ["width < 10"]}, "width", [16]),
    ],
)
def test_each_option_gets_the_nearest_sizes(options, name, sizes):
    (conflict,) = shapeinfer.infer_shapes(UNET, **options).conflicts
    assert conflict.nearest == [{name: size} for size in sizes]


def test_two_wrong_sizes_are_two_faults():
    tall, wide = shapeinfer.infer_shapes(UNET, inputs={"image": [1, 1, 250, 100]}).conflicts
    assert (tall.nodes, tall.nearest) == (["join4"], [{"height": 240}, {"height": 256}])
    assert (wide.nodes, wide.nearest) == (["join3"], [{"width": 96}, {"width": 112}])


@pytest.mark.parametrize(
    ("sizes", "advice"),
    [({"h": 14, "w": 20}, "h = 11, or else w = 15"), ({"h": 32, "w": 32}, "h = 15 and w = 15")],
)
def test_the_nearest_sizes_run(sizes, advice):
    (conflict,) = infer(CLASSIFIER, sizes=sizes).conflicts
    assert conflict.lines[-2:] == [
        "  the model requires (h // 2 - 1) * (w // 2 - 1) == 36",
        f"  nearest sizes that work: {advice}",
    ]
    session = onnxruntime.InferenceSession(model(CLASSIFIER).SerializeToString())
    for change in conflict.nearest:
        shapes = {"x": (1, 3, *(sizes | change).values()), "k": (8, 3, 3, 3), "fc": (288, 10)}
        (y,) = session.run(None, {name: np.ones(s, np.float32) for name, s in shapes.items()})
        assert y.shape == (1, 10)


def test_the_nearest_sizes_keep_to_the_other_assumptions():
    text = "g (float[a] x, float[b] z) => (y) { y = MatMul (x, z) }"
    (conflict,) = infer(text, sizes={"a": 2}, assume=["b >= 5"]).conflicts
    assert conflict.nearest == [{"a": 5}, {"b": 2}]


def test_an_equal_number_on_another_axis_is_not_blamed():
    assert lines(CLASSIFIER, sizes={"h": 2})[:4] == [
        "conv (Conv) cannot run: a window of 3 must fit in the padded size h = 2",
        "k.shape[2] = 3, as the input is declared",
        "x.shape[2] = h, as the input is declared",
        "h = 2, given by --set h=2",
    ]


def test_a_given_input_is_not_held_to_what_its_old_label_requires():
    text = """g (float[n] x, float[n] z) => (p, q) <int64[2] s = {-1, 2}, int64[2] t = {-1, 3}> {
        p = Reshape (x, s) q = Reshape (z, t) }"""
    assert [conflict.nodes for conflict in infer(text, inputs={"z": [5]}).conflicts] == [["q"]]


def test_a_rank_is_traced_to_the_option():
    assert lines(CLASSIFIER, inputs={"x": [3, 14, 14]})[1] == "x has rank 3, given by --input x"


def test_a_dtype_is_traced_to_its_cast_and_hides_no_other_fault():
    result = infer("""g (float[n, 4] x, float[3] a, float[5] b) => (y, u, v) {
        [narrow] i = Cast <to = 6> (x) j = Neg (i)
        y = Add (x, j) u = Add (x, a) v = Add (x, b) }""")
    assert [conflict.nodes for conflict in result.conflicts] == [["y"], ["u"], ["v"]]
    assert result.conflicts[0].chain[1] == "j has dtype int32, like i, by narrow (Cast)"


def test_a_size_that_neither_branch_takes():
    found = lines(BRANCHES, sizes={"n": 7})
    assert found[0] == "y (If) cannot run: one of its branches must run"
    assert found[1].startswith("pairs (Reshape) cannot run")
    assert found[-1] == "nearest sizes that work: n = 6 or 8"


def test_a_model_with_no_branch_that_runs_has_one_fault():
    found = lines(BRANCHES.replace("[n]", "[7]"))
    assert found[1:] == [
        "pairs (Reshape) cannot run: the elements of [7] must fill [-1, 2]",
        "fours (Reshape) cannot run: the elements of [7] must fill [-1, 4]",
    ]


def test_a_chain_leads_out_of_a_loop():
    text = """g (float[n, 4] x, float[m, 4] z) => (y) <int64 three = {3}> {
        y = Loop (three, "", x) <body = b (int64 i, bool c, a) => (go, o) {
            go = Identity (c) [grow] o = Concat <axis = 1> (a, z) }> }"""
    assert "n = 2, given by --set n=2" in lines(text, sizes={"n": 2, "m": 3})


def test_a_chain_leads_through_an_empty_tensor():
    text = """g (float[n] x, float[2] z) => (y) <int64[1] a = {5}, int64[1] b = {99}> {
        rest = Slice (x, a, b) t = Neg (rest) y = Add (t, z) }"""
    assert "n = 3, given by --set n=3" in lines(text, sizes={"n": 3})


def test_a_chain_that_breaks_off_still_ends_at_the_option():
    text = """g (float[n] x) => (y) <int64 third = {2}> {
        parts = SplitToSequence (x) y = SequenceAt (parts, third) }"""
    assert "n = 2, given by --set n=2" in lines(text, sizes={"n": 2})


def test_one_size_that_stops_two_nodes_is_one_fault():
    text = """g (float[n] x) => (p, q) <int64 ninth = {8}, int64 fifth = {4}> {
        a = Neg (x) b = Abs (x) p = Gather (a, ninth) q = Gather (b, fifth) }"""
    assert lines(text, sizes={"n": 2})[-1] == "nearest sizes that work: n = 9"


def test_a_size_that_is_tied_to_the_wrong_one_changes_with_it():
    text = """g (float[n] x, float[m] z) => (p, q) <int64[2] s = {-1, 4}> {
        t = Concat <axis = 0> (x, x) p = Reshape (x, s) q = MatMul (t, z) }"""
    assert lines(text, sizes={"n": 5, "m": 10})[-1] == "nearest sizes that work: n = 4 and m = 8"


def test_no_size_is_offered_for_a_model_that_runs_at_none():
    text = """g (float[n] x, float[2] a, float[3] b) => (p, q) <int64[2] s = {-1, 4}> {
        p = Reshape (x, s) q = Add (a, b) }"""
    assert [conflict.nearest for conflict in infer(text, sizes={"n": 5}).conflicts] == [[], []]


def test_a_size_that_the_given_output_rules_out():
    text = "g (float[n] x) => (y) { [twice] y = Concat <axis = 0> (x, x) }"
    found = lines(text, sizes={"n": 2}, outputs={"y": [6]})
    assert found[0].endswith("axis 0 of y must be as given: 2 * n = 4 against 6")
    assert found[-1] == "nearest sizes that work: n = 3"


def test_the_screen_holds_a_few_conflicts():
    nodes = " ".join(f"y{i} = Add (x{i}, z{i})" for i in range(5))
    inputs = ", ".join(f"float[2] x{i}, float[3] z{i}" for i in range(5))
    text = str(infer(f"g ({inputs}) => (y0) {{ {nodes} }}"))
    assert text.count("cannot run") == 3
    assert "... 2 more (--all lists them)\n" in text


def test_a_wrong_dtype_is_not_reported_again_where_it_arrives():
    text = """g (float[n, 6] x, int32[1] rows) => (y) <int64[1] rest = {6}> {
        [join] target = Concat <axis = 0> (rows, rest)
        [regroup] y = Reshape (x, target) }"""
    assert lines(text)[0].startswith("join (Concat) cannot run")
