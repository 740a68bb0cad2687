"""Where values can stop an op on containers, text or divisors, it is a listed risk."""

import pytest

import shapeinfer
from tests.ops.models import graph

STORED = "int64 zero = {0}, int64 two = {2}, bool go = {1}"
RAGGED = """<body = b(int64 i, bool c{0}) => (bool d, {1}) {{
    d = Identity(c) above = Greater(x, limit) kept = NonZero(above) {2} }}>"""


def risky_nodes(inputs, body):
    result = shapeinfer.infer_shapes(graph(inputs, body, STORED))
    assert not result.conflicts
    return {node.rsplit("/", 1)[-1] for risk in result.risks for node in risk.nodes}


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("optional(float[n]) x", "[it] y = OptionalGetElement(x)"),
        ("string[n] x", "[it] y = Cast<to=1>(x)"),
        ("int64[n] a, int64[n] b", "[it] y = Div(a, b)"),
        ("float[3] x, int64 at", "parts = SplitToSequence(x) [it] y = SequenceAt(parts, at)"),
        ("float[n] x, int64[k] sizes", "[it] y = SplitToSequence(x, sizes)"),
        ("float[n] x, float[1] scales", '[it] y = Resize(x, "", scales)'),
        (
            "float[n] x, float limit",
            "[it] y = Loop(two, go)" + RAGGED.format("", "int64[1, ?] kept", ""),
        ),
        (
            "float[n] x, float limit",
            "none = SequenceEmpty<dtype=7>() all = Loop(two, go, none)"
            + RAGGED.format(", seq(int64) old", "seq(int64) new", "new = SequenceInsert(old, kept)")
            + " [it] y = ConcatFromSequence<axis=0>(all)",
        ),
    ],
)
def test_the_node_is_listed(inputs, body):
    assert risky_nodes(inputs, body) == {"it"}


def test_an_optional_that_was_tested_is_safe():
    body = """has = OptionalHasElement(x)
        y = If(has)<then_branch = t() => (a) { a = OptionalGetElement(x) },
                    else_branch = e() => (b) { b = Identity(other) }>"""
    assert not risky_nodes("optional(float[n]) x, float[n] other", body)
