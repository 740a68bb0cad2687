import itertools

import numpy as np
import pytest

from tests.tf.compare import agree, cases, dim, raw, tf

SQUARE = {"sizes": [{"n": n, "m": m} for n in (1, 2, 5) for m in (1, 2, 5)]}


def picked(x):
    return tf.boolean_mask(x, x[:, 0, 0] > 1)


@cases(
    {
        "reshape": (lambda x: tf.reshape(x, [dim(x), -1, 2]), "n m 3"),
        "reshape_empty": (
            lambda x: [
                tf.reshape(y := picked(x), [dim(y), -1]),
                tf.reshape(y, [-1, 3]),
                tf.reshape(y, [2 * dim(y), -1]),
                tf.reshape(x[:0], [0, -1]),
            ],
            "n m 6",
            {"data": (0, 1, 2)},
        ),
        "squeeze an axis named twice": (lambda x: tf.squeeze(x, [2, -1]), "n m 1"),
        "squeeze": (lambda x: [tf.squeeze(x, [-1]), tf.squeeze(x[:1, :1])], "n m 1"),
        "expand": (lambda x: [tf.expand_dims(x, -1), tf.expand_dims(x, tf.rank(x) - 1)], "n m"),
        "transpose": (lambda x: tf.transpose(x, [2, 0, 1], conjugate=True), "complex64: n m 2"),
        "computed_perm": (lambda x: tf.transpose(x, tf.range(raw.Rank(input=x))[::-1]), "n m 2"),
        "concat": (lambda a, b: tf.concat([a, b, a], -2), "n 2", "m 2"),
        "concat_v1": (lambda a, b: raw.Concat(concat_dim=1, values=[a, b]), "n 1", "m 2", SQUARE),
        "stack": (lambda a, b: [tf.stack([a, b], -1), tf.stack([a])], "n", "m", SQUARE),
        "unstack": (lambda x: tf.unstack(x, 2, -1), "n m", SQUARE),
        "split": (lambda x: tf.split(x, 2, 1), "n m"),
        "computed_axis": (lambda x: tf.split(x, 2, raw.Rank(input=x) - 1), "n 4"),
        "split_v": (lambda x: tf.split(x, [2, -1, 1], -1), "n m"),
        "split_by_shape": (lambda a, b: tf.split(a, [dim(b), -1]), "n", "m", SQUARE),
        "slice": (lambda x: tf.slice(x, [1, 2], [-1, 2]), "n m"),
        "slice_by_shape": (lambda a, b: tf.slice(a, [0], [dim(b) - 2]), "n", "m", SQUARE),
        "tile": (lambda x: tf.tile(x, [2, dim(x)]), "n m"),
        "fill": (
            lambda x: [
                tf.fill(tf.shape(x), 7),
                raw.Empty(shape=tf.shape(x), dtype=tf.int32, init=True),
            ],
            "n m",
        ),
        "broadcast_to": (lambda a, b: tf.broadcast_to(a, [2, dim(b)]), "n", "m", SQUARE),
        "broadcast_args": (
            lambda a, b: tf.zeros(raw.BroadcastArgs(s0=tf.shape(a), s1=tf.shape(b))),
            "2 n",
            "m",
            SQUARE,
        ),
        "shape_n": (lambda a, b: [tf.ones(s) for s in tf.shape_n([a, b], tf.int64)], "n", "m 2"),
        "identity_n": (lambda a, b: tf.identity_n([a, b]), "n", "int32: m"),
        "ensure": (lambda x: tf.ensure_shape(x, [None, 2]), "n m", SQUARE),
        "assert": (lambda x: checked(x), "n m", SQUARE),
        "pad": (lambda x: tf.pad(x, [[1, dim(x)], [0, 2]], constant_values=3), "n m"),
        "reflect": (lambda x: tf.pad(x, [[2, 1], [0, 0]], "REFLECT"), "n m", SQUARE),
        "symmetric": (lambda x: tf.pad(x, [[2, 1], [0, 0]], "SYMMETRIC"), "n m", SQUARE),
        "reverse": (
            lambda x: [tf.reverse(x, [-1]), raw.Reverse(tensor=x, dims=[True, False])],
            "n m",
        ),
        "roll": (lambda x: tf.roll(x, [1, -2], [0, 1]), "n m"),
        "invert": (lambda x: tf.math.invert_permutation(tf.argsort(x)), "n"),
        "range": (lambda x: [tf.range(1, dim(x), 3), tf.range(dim(x), 2, -2)], "n"),
        "range_int64": (lambda x: tf.range(tf.shape(x, tf.int64)[0]), "n"),
        "range_float": (lambda x: tf.range(0.0, tf.cast(dim(x), "float"), 2.0), "n"),
        "linspace": (
            lambda x: [
                raw.LinSpace(start=0.0, stop=1.0, num=dim(x)),
                tf.linspace(0.0, 1.0, dim(x)),
            ],
            "n",
        ),
        "space_to_batch": (
            lambda x: tf.space_to_batch(x, [2, 3], [[0, 1], [1, 1]]),
            "n 2*h+1 3*w+1 2",
        ),
        "space_to_batch_1d": (lambda x: tf.space_to_batch(x, [2], [[0, 0]]), "n m 2"),
        "batch_to_space": (lambda x: tf.batch_to_space(x, [2, 3], [[0, 1], [2, 1]]), "6*n h w 2"),
        "square_blocks": (
            lambda x: raw.BatchToSpace(
                input=raw.SpaceToBatch(input=x, paddings=[[1, 1], [0, 0]], block_size=2),
                crops=[[0, 1], [0, 0]],
                block_size=2,
            ),
            "n 2*h 2*w 1",
        ),
        "update": (
            lambda x: raw.TensorStridedSliceUpdate(
                input=x, begin=[1], end=[0], strides=[2], value=-x[1::2], end_mask=1
            ),
            "n m",
        ),
        "slice_by_sizes": (
            lambda a, b: [a[dim(b) :], a[: -dim(b)], a[:: dim(b)], a[dim(b) :: -1]],
            "n",
            "m",
            SQUARE,
        ),
        "index_by_size": (lambda a, b: a[dim(b) - 3], "n 2", "m", SQUARE),
        "slice_by_data": (lambda x, k: x[:k], "n", "int32:", {"data": (0,)}),
        "frames": (lambda x: tf.signal.frame(x, 4, 2, pad_end=True), "n m"),
        "repeat": (lambda x: tf.repeat(x, 3, 0), "n m"),
        "meshgrid": (lambda a, b: tf.meshgrid(a, b), "n", "m"),
        "tensordot": (lambda a, b: tf.tensordot(a, b, [[1], [0]]), "n 3 k", "3 m"),
    }
)
def test_case(case, options):
    agree(*case, **options)


def checked(x):
    with tf.control_dependencies([tf.debugging.assert_greater(dim(x), dim(x, 1))]):
        return x + 1


ENTRIES = [
    *(slice(*bounds) for bounds in itertools.product((None, -3, 2), (None, -2, 4), (1, 2, -1, -3))),
    *[None, 0, -2, 1] * 4,
]


@pytest.mark.parametrize("seed", range(20))
def test_strided_slice(seed):
    random = np.random.default_rng(seed)

    def subscript():
        entries = [ENTRIES[i] for i in random.integers(len(ENTRIES), size=random.integers(1, 4))]
        if random.random() < 0.5:
            entries.insert(random.integers(len(entries) + 1), ...)
        return tuple(entries)

    agree(lambda x: [x[subscript()] for _ in range(6)], "a b c")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_ranges(dtype):
    ends = [(0, 1, 0.1), (0.1, 0.7, 0.2), (1, 1.3, 0.1), (2, -1, -0.3), (0.3, 2.1, 0.6), (3, 3, 1)]
    ends += [(start / 10, start / 10 + 0.9, 0.3) for start in range(12)]
    agree(lambda: [tf.range(*tf.unstack(tf.constant(end, dtype))) for end in ends])
