import pytest

from tests.tf.compare import agree, cases, dim, raw, tf, v1, weights

DATA = {"data": range(3)}


@pytest.fixture(params=["functions", "frames", "lowered"])
def style(request):
    """TensorFlow 2's control flow, TensorFlow 1's, and the former lowered to the latter."""
    (v1.disable_control_flow_v2 if request.param == "frames" else v1.enable_control_flow_v2)()
    yield request.param
    v1.enable_control_flow_v2()


def lowered(build):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    def imported(*inputs):
        with tf.Graph().as_default():
            specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs]
            concrete = tf.function(build, autograph=False).get_concrete_function(*specs)
            frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=True)
        proto = frozen.graph.as_graph_def()
        feeds = {tensor.name: x for tensor, x in zip(frozen.inputs, inputs)}
        return tf.import_graph_def(proto, feeds, [tensor.name for tensor in frozen.outputs])

    return imported


def repeat(count, step, start):
    """`step(i, x)` for each `i` below `count`, on an `x` of any size."""
    invariants = [tf.TensorShape([]), tf.TensorShape([None] * start.shape.rank)]
    body = lambda i, x: (i + 1, step(i, x))  # noqa: E731
    return tf.while_loop(lambda i, x: i < count, body, [0, start], invariants)[1]


def recurrent(x):
    inputs = tf.TensorArray(tf.float32, dim(x)).unstack(x)

    def step(t, state, outputs):
        state = tf.tanh(inputs.read(t) @ weights(3, 2) + state)
        return t + 1, state, outputs.write(t, state)

    start = 0, tf.zeros([dim(x, 1), 2]), tf.TensorArray(tf.float32, dim(x))
    _, state, outputs = tf.while_loop(lambda t, *_: t < dim(x), step, start)
    return state, outputs.stack()


def growing(x):
    start = 0, tf.TensorArray(tf.float32, 0, dynamic_size=True)
    _, rows = tf.while_loop(lambda t, _: t < dim(x), lambda t, a: (t + 1, a.write(t, x[t])), start)
    return rows.stack()


def twice(x):
    test = tf.reduce_sum(x) > 0
    y, z = tf.cond(test, lambda: (x + 1, x[:, :1]), lambda: (x - 1, x[:, -1:]))
    return tf.cond(test, lambda: y * z, lambda: y)


@cases(
    {
        "cond": (lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x + 1, lambda: -x), "n m"),
        "cond_on_size": (
            lambda x: tf.cond(dim(x) > 4, lambda: x[:4], lambda: tf.tile(x, [2])),
            "n",
        ),
        "cond_on_data": (lambda c, x: tf.cond(c, lambda: x[1:], lambda: x), "bool:", "n", DATA),
        "cond_on_constant": (lambda x: tf.cond(tf.constant(2) > 3, lambda: x, lambda: x[::2]), "n"),
        "cond_of_constants": (lambda x: tf.zeros([tf.cond(dim(x) > 4, lambda: 1, lambda: 2)]), "n"),
        "cond_requires": (
            lambda x: tf.cond(dim(x) > 3, lambda: tf.reshape(x, [2, -1]), lambda: x[None]),
            "n",
        ),
        "nested_cond": (
            lambda x: tf.cond(
                dim(x) > 2, lambda: tf.cond(dim(x) > 5, lambda: x[5:], lambda: x[2:]), lambda: x
            ),
            "n",
        ),
        "one_test_twice": (twice, "n m"),
        "case": (
            lambda x: tf.switch_case(
                dim(x) - 3, [lambda k=k: tf.tile(x, [k]) for k in range(1, 5)]
            ),
            "n",
            {"sizes": [{"n": n} for n in range(1, 9)]},
        ),
        "loop": (lambda x: repeat(dim(x), lambda i, y: y * 0.5, x), "n m"),
        "loop_that_grows": (
            lambda x: repeat(dim(x) - 2, lambda i, y: tf.concat([y, x], 1), x),
            "n m",
        ),
        "loop_on_data": (
            lambda k, x: repeat(k, lambda i, y: tf.concat([y, x], 0), x),
            "int32:",
            "n",
            DATA,
        ),
        "nested_loops": (
            lambda x: repeat(dim(x), lambda i, y: repeat(2, lambda j, z: z + x, y), x),
            "n",
        ),
        "cond_in_loop": (
            lambda x: repeat(3, lambda i, y: tf.cond(i > 0, lambda: y + x, lambda: -y), x),
            "n",
        ),
        "loop_in_cond": (
            lambda x: tf.cond(dim(x) > 4, lambda: repeat(2, lambda i, y: y + y, x), lambda: x),
            "n",
        ),
        "recurrent": (recurrent, "t n 3"),
        "growing": (growing, "t n", DATA),
        "map": (lambda x: tf.map_fn(lambda row: tf.tile(row, [2]), x), "n m"),
        "scan": (lambda x: tf.scan(tf.add, x), "n m"),
        "array": (
            lambda x: [
                (
                    a := tf.TensorArray(tf.float32, dim(x), clear_after_read=False).unstack(x)
                ).concat(),
                a.gather([0]),
                a.size(),
            ],
            "n m 2",
        ),
        "call": (
            lambda x: tf.function(lambda y: [tf.math.top_k(y)[1], tf.split(y, 2)[1]])(x),
            "2*n m",
        ),
    }
)
def test_case(case, options, style):
    build, *inputs = case
    agree(lowered(build) if style == "lowered" else build, *inputs, **options)


def pushed(x):
    types = {"element_dtype": tf.float32, "element_shape": -1}
    slots = raw.EmptyTensorList(max_num_elements=-1, **types)
    for item in (x, -x, 2 * x):
        slots = raw.TensorListPushBack(input_handle=slots, tensor=item)
    slots, last = raw.TensorListPopBack(input_handle=slots, **types)
    slots = raw.TensorListResize(input_handle=slots, size=3)
    return last, raw.TensorListStack(input_handle=slots, **types)


def scattered(x):
    indices = 2 * tf.range(dim(x))
    slots = raw.TensorListScatterV2(tensor=x, indices=indices, element_shape=-1, num_elements=-1)
    return raw.TensorListStack(input_handle=slots, element_shape=-1, element_dtype=tf.float32)


def merged(test, x):
    no, yes = raw.Switch(data=x, pred=test)
    return raw.Merge(inputs=[yes + 1, no - 1])


@cases(
    {
        "push_and_pop": (pushed, "n"),
        "scatter": (scattered, "n m"),
        "unset_slots": (
            lambda x: tf.TensorArray(tf.float32, dim(x), element_shape=[2]).stack(),
            "n",
        ),
        "merge_index": (merged, "bool:", "n"),
        "default": (lambda x: x * v1.placeholder_with_default([2.0], [1]), "n"),
    }
)
def test_without_styles(case, options):
    agree(*case, **options)
