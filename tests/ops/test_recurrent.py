import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, maybe, mostly, some
from tests.oracle import model, run_all, shape


def layer(r, op_type, gates, functions, **attributes):
    steps, batch, width, hidden = some(r, 4, 1, 4)
    direction = r.choice(["forward", "reverse", "bidirectional"])
    passes = 2 if direction == "bidirectional" else 1
    rows, state = [passes, gates * hidden], [passes, batch, hidden]
    lengths = np.array(some(r, batch, 1, steps + (r.random() < 0.1)), np.int32)
    inputs = [[steps, batch, width], mostly(r, [*rows, width]), [*rows, hidden]]
    inputs += [maybe(r, x) for x in ([passes, 2 * gates * hidden], lengths, mostly(r, state))]
    if op_type == "LSTM":
        inputs += [maybe(r, state), maybe(r, mostly(r, [passes, 3 * hidden]))]
    attributes |= {"hidden_size": hidden, "direction": direction, "clip": maybe(r, 0.8)}
    if r.random() < 0.5:
        attributes["activations"] = r.choices(["Tanh", "Sigmoid", "Relu"], k=functions * passes)
    return Case(op_type, inputs, attributes, outputs=3 if op_type == "LSTM" else 2)


def rnn(r):
    return layer(r, "RNN", 1, 1)


def gru(r):
    return layer(r, "GRU", 3, 2, linear_before_reset=r.randint(0, 1))


def lstm(r):
    return layer(r, "LSTM", 4, 3, input_forget=r.randint(0, 1))


def with_parameters(r):
    attributes = {
        "hidden_size": 2,
        "activations": r.choices(["HardSigmoid", "LeakyRelu", "Elu", "Softsign", "Affine"], k=3),
        "activation_alpha": [0.3, 0.6, 0.9],
        "activation_beta": [0.4, 0.2, 0.1],
    }
    return Case("LSTM", [[3, 2, 2], [1, 8, 2], [1, 8, 2]], attributes, outputs=3)


@pytest.mark.parametrize("draw", [rnn, gru, lstm, with_parameters])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


def test_batch_first_is_the_same_layer_transposed():
    text = """g (float[{}] x, float[2,9,4] w, float[2,9,3] r) => (y, h) {{
        y, h = GRU<hidden_size=3, direction="bidirectional", layout={}>(x, w, r)
    }}"""
    batch_first = model(text.format("batch,steps,4", 1))
    result = shapeinfer.infer_shapes(batch_first)
    assert (shape(result, "y"), shape(result, "h")) == (["batch", "steps", 2, 3], ["batch", 2, 3])
    numbers, shapes = np.random.default_rng(0), {"x": (5, 6, 4), "w": (2, 9, 4), "r": (2, 9, 3)}
    feeds = {name: numbers.random(dims, np.float32) for name, dims in shapes.items()}
    expected = run_all(model(text.format("steps,batch,4", 0)), feeds)
    outputs = shapeinfer.run(batch_first, feeds | {"x": feeds["x"].swapaxes(0, 1)})
    np.testing.assert_allclose(outputs["y"], expected["y"].transpose(2, 0, 1, 3), atol=1e-5)
    np.testing.assert_allclose(outputs["h"], expected["h"].swapaxes(0, 1), atol=1e-5)


def test_the_weights_tell_the_hidden_and_the_input_size():
    text = "g (float[t,n,d] x, float[1,12,5] w, float[1,12,3] r) => (y) { y = LSTM(x, w, r) }"
    result = shapeinfer.infer_shapes(model(text))
    assert (shape(result, "x"), shape(result, "y")) == (["t", "n", 5], ["t", 1, "n", 3])
