"""The training steps."""

import numpy as np
import pytest

import shapeinfer
from tests.ops.side_by_side import run_kernels
from tests.oracle import assert_facts_hold, model, shape


@pytest.mark.parametrize(
    ("op", "states"),
    [
        ("Adagrad", 1),
        ("Adam", 2),
        ('Momentum<alpha = 0.9, beta = 1.0, mode = "standard", norm_coefficient = 0.1>', 1),
    ],
)
def test_optimizers(op, states):
    inputs = ", ".join(["a, b"] * (states + 2))
    outputs = [f"{name}{index}" for index in range(states + 1) for name in "ab"]
    text = f"""g (float rate, int64 step, float[n,2] a, float[m] b) => (a0) {{
        {", ".join(outputs)} = ai.onnx.preview.training.{op}(rate, step, {inputs})
    }}"""
    proto = model(text, ai_onnx_preview_training=1)
    feeds = {"rate": np.array(0.1, np.float32), "step": np.array(1)}
    feeds |= {"a": np.ones((3, 2), np.float32), "b": np.ones(4, np.float32)}
    result = shapeinfer.infer_shapes(proto)
    assert [shape(result, name) for name in outputs] == [["n", 2], ["m"]] * (states + 1)
    assert_facts_hold(result, {"n": 3, "m": 4}, run_kernels(proto, feeds))


def test_a_gradient_is_shaped_like_its_variable():
    text = """g (float[n,2] a, float[2] b) => (da) {
        c = Add(a, b)
        da, db = ai.onnx.preview.training.Gradient<xs = ["a", "b"], y = "c">(a, b)
    }"""
    result = shapeinfer.infer_shapes(model(text, ai_onnx_preview_training=1))
    assert (shape(result, "da"), shape(result, "db")) == (["n", 2], [2])
