"""Parsed examples and split strings, beside TensorFlow."""

import numpy as np
import pytest

import shapeinfer
from tests.oracle import assert_facts_hold
from tests.tf.compare import graph_of, raw, tf, v1

FEATURES = {
    "fixed": tf.io.FixedLenFeature([2], tf.int64),
    "sparse": tf.io.VarLenFeature(tf.int64),
    "ragged": tf.io.RaggedFeature(tf.int64),
}
LISTS = {**FEATURES, "fixed": tf.io.FixedLenSequenceFeature([2], tf.int64)}
PADDED = {"padded": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True)}


def numbers(count):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=range(count)))


def example(size):
    """It parses as an Example too."""
    proto = tf.train.SequenceExample()
    for key, count in {"fixed": 2, "sparse": size, "ragged": size + 4, "padded": 2 * size}.items():
        proto.context.feature[key].CopyFrom(numbers(count))
        proto.feature_lists.feature_list[key].feature.extend([numbers(count)] * (size + 3))
    return proto.SerializeToString()


def old_parse(x):
    return raw.ParseExample(
        serialized=x, names=[], sparse_keys=["sparse"], dense_keys=["fixed"],
        dense_defaults=[np.zeros(0, np.int64)], sparse_types=[tf.int64], dense_shapes=[[2]],
    )  # fmt: skip


def old_single(x):
    return raw.ParseSingleExample(
        serialized=x[0], dense_defaults=[np.zeros(0, np.int64)], num_sparse=1,
        sparse_keys=["sparse"], dense_keys=["fixed"], sparse_types=[tf.int64], dense_shapes=[[2]],
    )  # fmt: skip


def words(x):
    return tf.strings.split(x)


def counted(x):
    ids = tf.strings.to_hash_bucket_fast(tf.strings.ngrams(words(x), 2), 4)
    return tf.math.bincount(ids, minlength=4, maxlength=4, axis=-1)


EXAMPLES = [example(size) for size in (1, 5, 2)]
TEXTS = ["a b c d e", "", "é fg"]


@pytest.mark.parametrize(
    ("build", "feed"),
    [
        (lambda x: tf.io.parse_example(x, FEATURES | PADDED), EXAMPLES),
        (lambda x: tf.io.parse_single_example(x[0], FEATURES | PADDED), EXAMPLES),
        (lambda x: tf.io.parse_sequence_example(x, FEATURES, LISTS), EXAMPLES),
        (lambda x: tf.io.parse_single_sequence_example(x[0], FEATURES, LISTS), EXAMPLES),
        (old_parse, EXAMPLES),
        (old_single, EXAMPLES),
        (lambda x: tf.io.decode_csv(x, [0, 0.0]), ["1,2", "3,4", "5,6"]),
        (lambda x: words(x).to_tensor(), TEXTS),
        (lambda x: tf.sparse.to_dense(v1.string_split(x)), TEXTS),
        (lambda x: tf.strings.unicode_split_with_offsets(x, "UTF-8"), TEXTS),
        (counted, TEXTS),
    ],
)
def test_facts_hold(build, feed):
    graph, labels, outputs = graph_of(
        lambda x: tf.nest.flatten(build(x), expand_composites=True), "string: b"
    )
    result = shapeinfer.infer_shapes(graph.as_graph_def(add_shapes=True), inputs=labels)
    assert result.status == "resolved" and not result.stale, result
    with v1.Session(graph=graph) as session:
        seen = dict(zip(outputs, map(np.asarray, session.run(outputs, {"x0:0": feed}))))
    assert_facts_hold(result, {"b": 3}, seen)
