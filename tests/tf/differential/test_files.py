"""Whole models, as TensorFlow writes and reads them."""

import numpy as np
import pytest

import shapeinfer
from tests.oracle import shape
from tests.tf.compare import graph_of, tf, v1, weights
from tests.tf.differential.test_control_flow import recurrent

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.normal(size=(2, 8, 12, 3)).astype(np.float32)
TOKENS = RANDOM.integers(9, size=(2, 5)).astype(np.int32)


class Model(tf.Module):
    def __init__(self):
        self.filter = tf.Variable(weights(3, 3, 3, 4))
        self.table = tf.Variable(weights(9, 4))
        self.steps = tf.Variable(2)

    @tf.function(
        input_signature=[
            tf.TensorSpec([None, None, None, 3], name="images"),
            tf.TensorSpec([None, None], tf.int32, name="tokens"),
        ]
    )
    def serve(self, images, tokens):
        features = tf.nn.conv2d(images, self.filter, 2, "SAME")
        for _ in tf.range(self.steps):
            features += tf.reduce_sum(tf.gather(self.table, tokens), 1)[:, None, None]
        return {"features": features}


def test_saved_model(tmp_path):
    model = Model()
    tf.saved_model.save(model, tmp_path, model.serve)
    inputs = {"serving_default_images": ["n", "h", "w", 3], "serving_default_tokens": ["n", "t"]}
    result = shapeinfer.infer_shapes(tmp_path, inputs=inputs)
    (name,) = result.graph.outputs
    assert result.status == "resolved"
    assert shape(result, name) == ["n", "(h + 1) // 2", "(w + 1) // 2", 4]
    feeds, expected = dict(zip(inputs, (IMAGES, TOKENS))), model.serve(IMAGES, TOKENS)["features"]
    for runnable in (tmp_path, result.lower()):
        np.testing.assert_allclose(shapeinfer.run(runnable, feeds)[name], expected, atol=1e-4)
    assert shapeinfer.validate(tmp_path, inputs=inputs).ok


@pytest.mark.parametrize("resources", [False, True])
@pytest.mark.parametrize("as_text", [False, True])
def test_saved_model_of_a_session(tmp_path, resources, as_text):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        y = tf.matmul(x, v1.get_variable("w", [3, 5], use_resource=resources), name="y")
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["serve"], {"predict": signature})
        builder.save(as_text)
        expected = session.run(y, {x: IMAGES[0, 0]})
    outputs = shapeinfer.run(tmp_path / "model", {"x": IMAGES[0, 0]})
    np.testing.assert_allclose(outputs["y:0"], expected, atol=1e-5)
    whole = shapeinfer.infer_shapes(graph.as_graph_def())  # with the nodes that save and restore
    assert whole.status == "resolved", whole.unresolved
    assert shape(whole, "y:0") == ["x_dim0", 5]


def vision(layers, x):
    skip = layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(x))
    y = layers.SeparableConv2D(4, 3, dilation_rate=2, padding="same")(layers.MaxPool2D()(skip))
    y = layers.Conv2DTranspose(4, 3, 2, "same")(layers.GroupNormalization(2)(y))
    y = layers.Concatenate()([layers.Dropout(0.5)(y), skip])
    return layers.Dense(2, "gelu")(layers.UpSampling2D()(layers.Cropping2D(1)(y)))


def language(layers, x):
    y = layers.Embedding(9, 4, mask_zero=True)(x)
    y = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(y)
    y = layers.LayerNormalization()(layers.MultiHeadAttention(2, 3)(y, y, use_causal_mask=True))
    return layers.GRU(2)(y)


@pytest.mark.parametrize(
    ("build", "feed", "dims"),
    [(vision, IMAGES, ["n", "h", "w", 3]), (language, TOKENS, ["n", "t"])],
)
def test_keras_export(tmp_path, build, feed, dims):
    keras = pytest.importorskip("keras")
    x = keras.Input(
        [d if isinstance(d, int) else None for d in dims[1:]], dtype=feed.dtype.name, name="x"
    )
    model = keras.Model(x, build(keras.layers, x))
    model.export(tmp_path, verbose=False)
    inputs = {"serving_default_x": dims}
    result = shapeinfer.infer_shapes(tmp_path, inputs=inputs)
    assert result.status == "resolved", result
    assert {layer.name for layer in model.layers if layer.weights} <= {
        *result.graph.nicknames.values()
    }
    assert all(symbol.kind in ("input", "iteration") for symbol in result.symbols.values())
    for runnable in (tmp_path, result.lower()):
        (output,) = shapeinfer.run(runnable, {"serving_default_x": feed}).values()
        np.testing.assert_allclose(output, model(feed), atol=1e-4)
    assert shapeinfer.validate(tmp_path, inputs=inputs).ok


@pytest.mark.parametrize("frames", [False, True])
def test_tensorflow_imports_what_is_written(tmp_path, frames):
    def build(x):
        normal, *_ = v1.nn.fused_batch_norm(x[None], weights(3), weights(3))
        return recurrent(tf.reshape(normal, tf.shape(x)))

    (v1.disable_control_flow_v2 if frames else v1.enable_control_flow_v2)()
    try:
        graph, _, outputs = graph_of(build, "t n 3")
    finally:
        v1.enable_control_flow_v2()
    result = shapeinfer.infer_shapes(graph.as_graph_def(), inputs={"x0": [7, "n", 3]})
    result.save(tmp_path / "out.pb")
    with tf.Graph().as_default():
        proto = v1.GraphDef.FromString((tmp_path / "out.pb").read_bytes())
        state, stacked = tf.import_graph_def(proto, return_elements=outputs)
    assert (state.shape.as_list(), stacked.shape.as_list()) == ([None, 2], [7, None, 2])


def test_tensorflow_loads_a_written_saved_model(tmp_path):
    model = Model()
    tf.saved_model.save(model, tmp_path / "in", model.serve)
    result = shapeinfer.infer_shapes(tmp_path / "in", inputs={"images": [2, 8, 12, 3]})
    for out in ("out", "in"):
        result.save(tmp_path / out)
        serve = tf.saved_model.load(tmp_path / out).signatures["serving_default"]
        ours, theirs = serve(images=IMAGES, tokens=TOKENS), model.serve(IMAGES, TOKENS)
        np.testing.assert_array_equal(ours["features"], theirs["features"])


def test_a_branch_that_never_runs_still_imports(tmp_path):
    def build(x):
        h = tf.nn.relu(x)
        return tf.cond(tf.equal(tf.shape(h)[1], 1), lambda: tf.squeeze(h, 1), lambda: h[:, 0])

    v1.disable_control_flow_v2()
    try:
        graph, _, outputs = graph_of(build, "b n")
    finally:
        v1.enable_control_flow_v2()
    shapeinfer.infer_shapes(graph.as_graph_def(), inputs={"x0": [2, 5]}).save(tmp_path / "out.pb")
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "out.pb").read_bytes()), name="")
        assert session.run(outputs, {"x0:0": np.ones((2, 5))})[0].shape == (2,)


def test_a_default_of_another_shape_still_imports(tmp_path):
    graph, _, _ = graph_of(lambda: -v1.placeholder_with_default([1.0], [None], "x"))
    shapeinfer.infer_shapes(graph.as_graph_def(), inputs={"x": [3]}).save(tmp_path / "out.pb")
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "out.pb").read_bytes()), name="")
        assert session.run("y0:0", {"x:0": np.ones(3)}).shape == (3,)
