"""The wording of each kind of message."""

import numpy as np
import onnx
import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer import limits
from shapeinfer.errors import ModelError
from tests.oracle import model, shape
from tests.places import EXAMPLES

UNET = EXAMPLES / "unet.onnxtxt"
SPEECH = EXAMPLES / "speech_encoder.onnxtxt"


def infer(text, **options):
    return shapeinfer.infer_shapes(model(text, custom=1), **options)


def requirements(result):
    return {entry.condition: entry.nodes for entry in result.requires}


def test_a_period_is_one_residue_with_every_node_that_adds_to_it():
    joins = ["join4", "join3", "join2", "join1"]
    expected = {"height % 16 == 0": joins, "width % 16 == 0": joins}
    assert requirements(shapeinfer.infer_shapes(UNET)) == expected


def test_of_a_stack_of_bounds_only_the_tightest_is_listed():
    assert requirements(shapeinfer.infer_shapes(SPEECH)) == {"samples >= 400": ["conv6"]}


def test_a_position_table_bounds_a_sum():
    assert list(requirements(shapeinfer.infer_shapes(graphs.decoder(1)))) == ["past + seq <= 128"]


def test_stray_small_sizes_come_after_the_simple_form():
    result = infer("""g (float[1, 1, n] x) => (y) <float[3] twice = {1, 1, 2}> {
        half = MaxPool <kernel_shape = [2], strides = [2], ceil_mode = 1> (x)
        wide = Resize (half, "", twice)
        y = Add (wide, x) }""")
    assert list(requirements(result)) == ["n % 2 == 0 or n == 1"]


def test_a_model_that_takes_any_size_has_no_requirement():
    result = infer("g (float[n, m] x) => (y) { t = Transpose (x) y = MatMul (x, t) }")
    assert "Requires" not in str(result)


def test_an_assumption_is_no_requirement():
    result = shapeinfer.infer_shapes(UNET, assume=["height % 32 == 0"])
    assert list(requirements(result)) == ["width % 16 == 0"]
    assert {"condition": "height % 32 == 0", "source": "option"} in result.to_dict()["assumptions"]


def test_a_label_that_causes_a_requirement_is_doubted():
    proto = model("""g (float[past] a, float[seq] b, float[1] mask) => (y) {
        keys = Concat <axis = 0> (a, b)
        y = MatMul (keys, mask) }""")
    proto.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    hint = (
        "the label 'past + 1' of input mask is read as a formula; "
        "if it is wrong, pass --input 'mask=?'"
    )
    (entry,) = shapeinfer.infer_shapes(proto).requires
    assert (entry.condition, entry.hint) == ("seq == 1", hint)
    (conflict,) = shapeinfer.infer_shapes(proto, sizes={"seq": 3}).conflicts
    assert hint in conflict.message


def test_a_size_that_cannot_run():
    (conflict,) = shapeinfer.infer_shapes(UNET, sizes={"height": 250}).conflicts
    assert conflict.message.splitlines() == [
        "join4 (Concat) cannot run: axis 2 is not joined, so it must agree: "
        "2 * (height // 16) = 30 against height // 8 = 31",
        "  wide4.shape[2] = 30, by up4 (Resize) as 2 * sixteenth.shape[2]",
        "  sixteenth.shape[2] = 15, by down4 (MaxPool) as eighth.shape[2] // 2",
        "  eighth.shape[2] = 31, by down3 (MaxPool) as quarter.shape[2] // 2",
        "  quarter.shape[2] = 62, by down2 (MaxPool) as half.shape[2] // 2",
        "  half.shape[2] = 125, by down1 (MaxPool) as image.shape[2] // 2",
        "  image.shape[2] = height, as the input is declared",
        "  height = 250, given by --set height=250",
        "  the model requires height % 16 == 0",
        "  nearest sizes that work: height = 240 or 256",
    ]
    assert (conflict.nodes, conflict.tensors) == (["join4"], ["wide4", "eighth", "joined4"])


def test_two_nodes_that_want_different_sizes():
    (conflict,) = infer("""g (float[n] x, float[3] a, float[4] b) => (p, q) {
        [first] p = MatMul (x, a)
        [second] q = MatMul (x, b) }""").conflicts
    assert conflict.message.splitlines()[:3] == [
        "second (MatMul) cannot run: the inner sizes of a matrix product must agree: 3 against 4",
        "  x.shape[0] = n, as the input is declared",
        "  n = 3, required by first (MatMul): "
        "the inner sizes of a matrix product must agree: n against 3",
    ]
    assert conflict.nodes == ["second", "first"]


def test_the_chain_holds_only_the_requirements_that_clash():
    (conflict,) = infer("""g (float[n] x) => (p, q, r) <int64 far = {9}, int64[1] start = {0},
        int64[1] end = {5}, int64[2] pairs = {-1, 2}> {
        [even] r = Reshape (x, pairs)
        [reach] p = Gather (x, far)
        front = Slice (x, start, end)
        [match] q = MatMul (x, front) }""").conflicts
    assert conflict.nodes == ["match", "reach"]


def test_separate_faults_get_separate_messages_and_the_rest_is_inferred():
    result = infer("""g (float[3] a, float[4] b, float[5] c, float[6] d, float[n] x) => (p, q, y) {
        p = Add (a, b) q = Add (c, d) r = Add (p, b) y = Neg (x) }""")
    assert [conflict.nodes for conflict in result.conflicts] == [["p"], ["q"]]
    assert (result.status, result.unresolved, shape(result, "y")) == ("conflict", [], ["n"])


def test_an_output_that_does_not_fit():
    (conflict,) = shapeinfer.infer_shapes(SPEECH, outputs={"features": [1, 49, 2]}).conflicts
    assert conflict.message.splitlines()[0] == (
        "--output features does not fit to_frames (Transpose): "
        "axis 2 of features must be as given: 1 against 2"
    )


def test_an_attribute_from_another_opset_names_the_change():
    with pytest.raises(
        ModelError, match=r"no attribute 'axes' in opset 21; opset 13 changed Squeeze"
    ):
        infer("g (float[1, n] x) => (y) { y = Squeeze <axes = [0]> (x) }")


def test_stale_types_are_one_entry_and_are_corrected():
    result = infer(
        "g (float[n, 4] x) => (float[n, 3] y) <float[n, 3] t> { t = Neg (x) y = Neg (t) }"
    )
    (entry,) = result.stale
    assert (entry.tensors, result.conflicts) == (["t", "y"], [])
    assert entry.message == (
        "stale value_info: the file stores t as float32[n, 3], "
        "but the graph gives float32[n, 4] (and so for 1 more tensor)"
    )
    assert not shapeinfer.infer_shapes(result.to_onnx()).stale


def test_another_name_for_a_dim_is_not_stale():
    assert not infer("g (float[n, 4] x) => (float[rows, unk__7] y) { y = Neg (x) }").stale


def test_after_an_op_without_a_rule_stored_types_are_assumptions():
    result = infer("g (float[n] x) => (y) <float[n, 2] t> { t = custom.Op (x) y = Transpose (t) }")
    assert shape(result, "y") == [2, "n"]
    assert result.to_dict()["assumptions"][-1] == {
        "condition": "t_rank == 2 and t_dim0 == n and t_dim1 == 2",
        "source": "file",
        "reason": "t is float32[n, 2], as the file stores it; no rule can check that",
    }
    assert result.notes == [
        "no rule for custom.Op (1 node, first t), so what it requires of the sizes is not listed"
    ]


def test_a_stored_type_that_later_nodes_reject_is_stale_and_no_conflict():
    result = infer("""g (float[n] x, float[3] w) => (y) <float[2] t> {
        t = custom.Op (x) [dot] y = MatMul (t, w) }""")
    assert not result.conflicts
    assert str(result.stale[0]) == "the stored type of t is stale: dot (MatMul) cannot take it"


def causes(result):
    return [(entry.cause, entry.node, entry.tensors, entry.hint) for entry in result.unresolved]


def test_causes_are_grouped_largest_first():
    result = infer("""g (float[n] x, float[] v) => (c) {
        a = custom.Op (x) b = Neg (a) c = custom.Op (b) w = Neg (v) }""")
    assert causes(result) == [
        (
            "no rule for the op custom.Op",
            "a",
            ["a", "b", "c"],
            "declare its rules in a file and pass --plugin FILE",
        ),
        ("the input v has no shape", "v", ["v", "w"], "give its dims: --input v=DIMS"),
    ]


def test_an_overridable_initializer():
    proto = model("g (float[n] x, int64[2] dims) => (y) { y = Reshape (x, dims) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1, 1]), "dims"))
    cause = "the value of dims is needed, but it is an initializer that a run may override"
    hint = "pass --freeze-initializers if runs never feed it"
    assert causes(shapeinfer.infer_shapes(proto)) == [(cause, "dims", ["y"], hint)]


def test_a_rank_that_depends_on_a_size():
    cause = "the rank after y (Squeeze) depends on whether n == 1"
    hint = "pass --assume 'n == 1' or its opposite, or --set n=INT"
    assert causes(infer("g (float[n, 1] x) => (y) { y = Squeeze (x) }")) == [
        (cause, "y", ["y"], hint)
    ]


def test_a_limit_of_the_solver():
    result = infer("g (float[1] x, int64[100] dims) => (y) { y = Expand (x, dims) }")
    assert (
        causes(result)[0][0] == "y (Expand) passes a limit of the solver: the rank 65 is above 64"
    )


def test_a_spent_budget_loses_no_soundness(monkeypatch):
    monkeypatch.setattr(limits, "Z3_TOTAL", 0)
    text = """g (float[a] x, float[b] y, float[c] z) => (p) <int64[1] o = {0}> {
        n = Shape (z) p = Slice (x, o, n) }"""
    result = infer(text, assume=["a <= b", "b <= c"])
    assert shape(result, "p") == ["min(a, c)"]
    assert "budget for z3 is spent" in result.notes[0]


def test_sizes_that_data_decides_are_resolved_and_listed_apart():
    result = infer("g (float[n, 3] x) => (y) { [find] y = NonZero (x) }")
    assert result.status == "resolved"
    assert result.to_dict()["symbols"]["n0"] == {
        "kind": "data",
        "node": "find",
        "min": 0,
        "max": "3 * n",
    }
    assert "  0 <= n0 <= 3 * n  at find: data decides it" in str(result).splitlines()


def test_why_skips_the_nodes_that_only_pass_a_size_on():
    result = infer("""g (float[n, 6] x) => (y) <int64[1] all = {-1}, int64[1] two = {2}> {
        a = Relu (x)
        [stack] b = Concat <axis = 0> (a, a)
        rows = Shape <end = 1> (b)
        dims = Concat <axis = 0> (rows, two, all)
        [split] c = Reshape (b, dims)
        [turn] y = Transpose <perm = [2, 0, 1]> (c) }""")
    assert result.why("y").splitlines() == [
        "y: float32[3, 2 * n, 2], from turn (Transpose)",
        "  dim 0 = 3",
        "    c.shape[2] = 3, by split (Reshape) as x.shape[1] // 2",
        "    x.shape[1] = 6, as the input is declared",
        "  dim 1 = 2 * n",
        "    b.shape[0] = 2 * n, by stack (Concat) as 2 * x.shape[0]",
        "    x.shape[0] = n, as the input is declared",
        "  dim 2 = 2",
        "    dims[1] = 2, by dims (Concat)",
    ]


def test_why_tells_of_backward_facts_and_of_unknown_ones():
    result = infer(
        "g (float[] x, float[4] w) => (y) { [dot] y = MatMul (x, w) }", outputs={"y": []}
    )
    assert "x.shape[0] = 4, inferred backwards by dot (MatMul)" in result.why("x")
    result = infer("g (float[n] x) => (y) { y = custom.Op (x) }")
    assert "unresolved: no rule for the op custom.Op" in result.why("y")


def test_a_mistyped_name_gets_suggestions():
    with pytest.raises(shapeinfer.ShapeInferError, match="did you mean 'features'"):
        shapeinfer.infer_shapes(SPEECH).why("feature")


def test_why_finds_the_tensors_of_a_branch():
    result = infer("""g (float[n] x, bool c) => (y) { [twice] t = Concat <axis = 0> (x, x)
        y = If (c) <then_branch = a () => (p) { p = Neg (t) },
                    else_branch = b () => (q) { q = Abs (x) }> }""")
    assert "t.shape[0] = 2 * n, by twice (Concat) as 2 * x.shape[0]" in result.why("p")


def test_why_follows_a_size_through_a_sequence():
    result = infer("""g (float[n] x) => (y) <int64 first = {0}> {
        s = SequenceConstruct (x) y = SequenceAt (s, first) }""")
    assert result.why("y").endswith("x.shape[0] = n, as the input is declared")


def test_why_does_not_repeat_a_long_name():
    text = (
        'g (float[n] x) => (y) { ["/encoder/layer.0/Concat"] "%s" = Concat <axis = 0> (x, x) '
        'y = Neg ("%s") }'
    )
    name = "/encoder/layer.0/Concat_output_0"
    assert f"{name}.shape[0] = 2 * n, by Concat as" in infer(text % (name, name)).why("y")


@pytest.mark.parametrize(
    ("stored", "is_stale"),
    [
        ("seq(float[n, 4])", False),
        ("seq(float[n, 5])", True),
        ("seq(int64[n, 4])", True),
        ("float[n, 4]", True),
    ],
)
def test_the_stored_type_of_a_sequence(stored, is_stale):
    result = infer(f"g (float[n, 4] x) => ({stored} y) {{ y = SequenceConstruct (x, x) }}")
    assert bool(result.stale) == is_stale
    assert not shapeinfer.infer_shapes(result.to_onnx()).stale


def test_a_stored_formula_is_not_stale_where_it_is_negative():
    assert not infer("""g (float[n] x) => (float["n - 3"] y) <int64[1] a = {0}, int64[1] b = {-3}> {
        y = Slice (x, a, b) }""").stale


def test_the_dims_that_assumptions_name_are_listed():
    result = infer('g (float["2*n"] x, float[x_dim0] z) => (y) { y = Neg (x) }').to_dict()
    assert result["assumptions"][-1]["condition"] == "x_dim0_2 == 2 * n"
    assert result["symbols"]["x_dim0_2"] == {"kind": "declared", "tensor": "x", "axis": 0}


def test_the_hint_for_a_rank_that_data_decides_settles_it():
    text = """g (float[n] x, bool c) => (y) <int64[1] o = {0}> { u, y = If (c) <
        then_branch = a () => (k, p) { k = Neg (x) p = Unsqueeze (x, o) },
        else_branch = b () => (l, q) { l = Abs (x) q = Neg (x) }> }"""
    cause = "the shape after u (If) depends on a condition, which only a run can tell"
    hint = "if you know the shape, give it: --output y=DIMS"
    assert causes(infer(text)) == [(cause, "u", ["y"], hint)]
    assert infer(text, outputs={"y": [1, "n"]}).status == "resolved"


def test_a_derivation_passes_through_a_float_that_is_no_fraction():
    text = """g (float[n] x) => (y) { s = Shape (x) f = Cast <to = 1> (s)
        r = Sqrt (f) q = Mul (r, f) i = Cast <to = 7> (q) y = ConstantOfShape (i) }"""
    assert "r[0] is a float, by r (Sqrt)" in infer(text).why("y")


def test_a_size_that_floats_decide_is_told_from_one_that_data_decides():
    text = """g (float[n] x, float[1] v) => (y) { s = Shape (x) f = Cast <to = 1> (s)
        r = Sqrt (%s) i = Cast <to = 7> (r) y = ConstantOfShape (i) }"""
    assert "r0 = isqrt(n)" in str(infer(text % "f"))
    assert "float arithmetic on sizes decides it" in str(infer(text.replace("Sqrt", "Erf") % "f"))
    assert "data decides it" in str(infer(text % "v"))


def test_the_sizes_in_the_outputs_come_first():
    result = infer("g (float[n] x, float[m] z) => (y) { t = NonZero (x) y = NonZero (z) }")
    assert str(result).index("n1 <= m") < str(result).index("n0 <= n")
