"""Compare one random node with onnxruntime: its shapes, its requirements and its values."""

import os
import random
from typing import NamedTuple

import numpy as np

import shapeinfer
from tests import oracle
from tests.ops.models import node_model
from tests.ops.side_by_side import accepts

ROUNDS = int(os.environ.get("SHAPEINFER_ROUNDS", "12"))


class Case(NamedTuple):
    """An input is a shape for random floats, an array for a constant, or None."""

    op_type: str
    inputs: list
    attributes: dict
    opset: int = 21
    outputs: int = 1
    compares_values: bool = True

    def model(self, symbolic):
        inputs = list(self.inputs)
        for k, x in enumerate(inputs):
            if isinstance(x, list | tuple):
                inputs[k] = "float32", [f"x{k}_{axis}" for axis in range(len(x))] if symbolic else x
        given = {key: value for key, value in self.attributes.items() if value is not None}
        return node_model(self.op_type, inputs, [True] * self.outputs, given, self.opset)

    def feeds(self):
        numbers = np.random.default_rng(0)
        return {
            f"x{k}": numbers.uniform(-1, 1, x).astype(np.float32)
            for k, x in enumerate(self.inputs)
            if isinstance(x, list | tuple)
        }


def agrees(case):
    """Whether the node runs. We must allow it exactly where onnxruntime does."""
    feeds, static = case.feeds(), case.model(symbolic=False)
    sizes = {f"{name}_{axis}": n for name, x in feeds.items() for axis, n in enumerate(x.shape)}
    results = [shapeinfer.infer_shapes(model) for model in (static, case.model(symbolic=True))]
    try:
        expected = oracle.run_all(case.model(symbolic=True), feeds)
    except Exception as refusal:
        assert not any(accepts(result, sizes) for result in results), (case, refusal)
        return False
    for result in results:
        assert accepts(result, sizes), (case, result.conflicts, result.requires)
        oracle.assert_facts_hold(result, sizes, expected)
        assert result.status == "resolved", (case, result.unresolved)
    for name, y in shapeinfer.run(static, feeds).items() if case.compares_values else ():
        np.testing.assert_allclose(y, expected[name], 1e-3, 1e-4, err_msg=str(case), strict=True)
    return True


def compare(draw):
    """`draw` makes a case from a `random.Random`."""
    ran = sum(agrees(draw(random.Random(seed))) for seed in range(ROUNDS))
    assert ran >= ROUNDS / 3


def some(r, count, low, high):
    return [r.randint(low, high) for _ in range(count)]


def maybe(r, value):
    return value if r.random() < 0.5 else None


def mostly(r, shape):
    """The shape, but now and then with one dim off."""
    shape = list(shape)
    if r.random() < 0.08:
        shape[r.randrange(len(shape))] += 1
    return shape
