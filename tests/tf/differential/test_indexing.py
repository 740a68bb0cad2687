import pytest

from tests.tf.compare import agree, cases, dim, raw, tf, weights

DATA = {"data": range(4)}
SQUARE = {"sizes": [{"n": n, "m": m} for n in (1, 2, 5) for m in (1, 2, 5)]}


@pytest.mark.parametrize("op", ["Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"])
def test_reductions(op):
    forms = [(1, False), ([0, -1], True), (tf.zeros([0], "int32").numpy(), False)]
    agree(lambda x: [getattr(raw, op)(input=x, axis=a, keep_dims=k) for a, k in forms], "n m 2")


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min", "Mean"])
def test_sorted_segments(kind):
    op = getattr(raw, f"Segment{kind}")
    agree(lambda x, ids: op(data=x, segment_ids=tf.sort(2 * ids)), "n 2", "int32: n", **DATA)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_unsorted_segments(kind):
    op = getattr(raw, f"UnsortedSegment{kind}")

    def build(x, ids):
        return op(data=x, segment_ids=ids - 1, num_segments=dim(x) + 3)

    agree(build, "n 2", "int32: n")


@pytest.mark.parametrize("kind", ["sum", "mean", "sqrt_n"])
def test_sparse_segments(kind):
    op = getattr(tf.sparse, f"segment_{kind}")

    def build(ids):
        return op(weights(3, 2), ids, tf.sort(ids)), op(weights(3, 2), ids, tf.sort(ids), 4)

    agree(build, "int32: n", data=[0])


@pytest.mark.parametrize("kind", ["update", "add", "sub", "min", "max"])
def test_tensor_scatter(kind):
    op = getattr(tf, f"tensor_scatter_nd_{kind}")
    agree(lambda x: op(x, [[2], [0]], weights(2, 3)), "n 3")


@cases(
    {
        "gather": (lambda x, i: tf.gather(x, i, axis=-1), "n 3", "int32: m 2"),
        "gather_v1": (lambda x: raw.Gather(params=x, indices=[3, 0]), "n m"),
        "gather_batch": (lambda x, i: tf.gather(x, i, axis=2, batch_dims=1), "n k 3", "int32: n m"),
        "gather_nd": (lambda x, i: tf.gather_nd(x, i), "3 3 n", "int32: m 2"),
        "scatter_nd": (lambda i, x: tf.scatter_nd(i, x, [3, dim(x, 1)]), "int32: n 1", "n m"),
        "to_dense": (lambda x: tf.sparse.to_dense(tf.sparse.from_dense(tf.round(x))), "n m"),
        "to_dense_vector": (
            lambda x: raw.SparseToDense(
                sparse_indices=[0], output_shape=tf.shape(x), sparse_values=1, default_value=2
            ),
            "n",
        ),
        "one_hot": (lambda i: tf.one_hot(i - 1, dim(i), 2.0, -1.0, axis=1), "int32: n m"),
        "where": (lambda x: tf.where(x > 0), "n m", DATA),
        "mask": (lambda x: tf.boolean_mask(x, x[:, 0] > 0), "n m", DATA),
        "top_k": (lambda x: tf.math.top_k(x, 3), "n m"),
        "top_k_by_size": (lambda x: tf.math.top_k(x, tf.minimum(dim(x), 4)), "n"),
        "in_top_k": (lambda x, t: tf.math.in_top_k(t, x, 2), "n 3", "int32: n"),
        "unique": (lambda x: tf.unique_with_counts(x, tf.int64), "int32: n", DATA),
        "unique_rows": (lambda x: raw.UniqueV2(x=x, axis=[0]), "int32: n 2", DATA),
        "list_diff": (lambda x: raw.ListDiff(x=x, y=[1]), "int32: n", DATA),
        "search": (
            lambda a, b: [tf.searchsorted(tf.sort(a), b, side) for side in ("left", "right")],
            "int32: n k",
            "int32: n m",
        ),
        "reverse_sequence": (lambda x, k: tf.reverse_sequence(x, k, 1, 0), "n 3 m", "int32: n"),
        "partition": (lambda x, i: tf.dynamic_partition(x, i, 3), "n 2", "int32: n", DATA),
        "stitch": (
            lambda x: tf.dynamic_stitch([2 * tf.range(dim(x)), 2 * tf.range(dim(x)) + 1], [x, -x]),
            "n 2",
        ),
        "stitch_sizes": (
            lambda x: tf.zeros(tf.dynamic_stitch([[0, 1], [1]], [tf.shape(x), [1]])),
            "n m",
        ),
        "bincount": (lambda x: raw.Bincount(arr=x, size=2, weights=tf.zeros([0])), "int32: n m"),
        "dense_bincount": (
            lambda x, w: raw.DenseBincount(input=x, size=dim(x) + 2, weights=w),
            "int32: n m",
            "n m",
        ),
        "all_any": (lambda x: [tf.reduce_all(x), tf.reduce_any(x, 0)], "bool: n m"),
        "integer_mean": (lambda x: tf.reduce_mean(3 * x - 4, 1), "int32: n m"),
        "arg": (lambda x: [tf.argmax(x, -1), tf.argmin(x, 0, tf.int32)], "n m"),
        "running": (
            lambda x: [
                tf.cumsum(x, 1, True, True),
                tf.math.cumprod(x),
                tf.math.cumulative_logsumexp(x),
            ],
            "n m",
        ),
        "sequence_mask": (lambda x: tf.sequence_mask(x + 1), "int32: n", DATA),
        "matmul": (lambda a, b: tf.matmul(a, b, True, True), "n 2", "3 m", SQUARE),
        "batch_matmul": (
            lambda a, b: tf.matmul(a, b, adjoint_b=True),
            "complex64: k 1 n 2",
            "complex64: 3 m 2",
        ),
        "mixed_matmul": (lambda a: tf.matmul(a, a, output_type=tf.int32), "int8: n 2 2"),
        "einsum": (lambda a, b: tf.einsum("...ij,jk->k...i", a, b), "k n 3", "3 m"),
        "band": (lambda x: [tf.linalg.band_part(x, -1, 0), tf.linalg.band_part(x, 1, 1)], "2 n m"),
        "eye": (lambda x: tf.eye(dim(x), dim(x, 1)), "n m"),
        "diagonals": (
            lambda x: [
                tf.linalg.diag(x, k=-1, padding_value=2),
                tf.linalg.diag(weights(2), k=1, num_cols=5),
                tf.linalg.diag_part(x),
                tf.linalg.set_diag(x, -tf.linalg.diag_part(x)),
                raw.MatrixDiag(diagonal=x),
            ],
            "n m",
            {"stored": False},  # TensorFlow's static shape is wrong
        ),
        "square": (
            lambda x: [
                tf.linalg.inv(y := x @ tf.transpose(x) + tf.eye(dim(x)), adjoint=True),
                tf.linalg.det(y),
                tf.linalg.triangular_solve(tf.linalg.cholesky(y), x),
                tf.linalg.solve(y, x),
            ],
            "n 2",
        ),
        "factors": (
            lambda x: [[tf.linalg.svd(x, full), tf.linalg.qr(x, full)] for full in (False, True)],
            "2 n m",
            {"values": False},  # the signs of the vectors are free
        ),
        "diag_and_cross": (lambda x: [tf.linalg.tensor_diag(x), tf.linalg.cross(x, x * x)], "n 3"),
        "sparse_matmul": (
            lambda x: [
                tf.sparse.sparse_dense_matmul(
                    tf.sparse.from_dense(tf.round(x)), x, first, not first
                )
                for first in (False, True)
            ],
            "n m",
        ),
        "sparse_lookup": (
            lambda i: tf.nn.safe_embedding_lookup_sparse(weights(3, 2), tf.sparse.from_dense(i)),
            "int64: n k 2",
        ),
        "sparse_reshape": (
            lambda x: tf.sparse.to_dense(tf.sparse.reshape(tf.sparse.from_dense(x), [-1, 2])),
            "int32: n 4",
        ),
        "ragged": (
            lambda x, ids: [
                tf.ragged.range(ids).to_tensor(),
                tf.RaggedTensor.from_value_rowids(x, tf.sort(ids), 4).to_tensor(7.0),
                tf.RaggedTensor.from_row_splits(x, [0, 1, dim(x)]).to_tensor(shape=[None, 3, 2]),
            ],
            "n 2",
            "int32: n",
            {"data": (0, 1)},
        ),
        "fft": (lambda x: [tf.signal.fft(x), tf.signal.ifft2d(x)], "complex64: n m"),
        "rfft": (lambda x: [tf.signal.irfft(tf.signal.rfft(x)), tf.signal.rfft2d(x)], "n 2*m"),
        "rfft_length": (lambda x: raw.RFFT(input=x, fft_length=[5]), "n m"),
        "stft": (lambda x: tf.signal.stft(x, 4, 2), "n 4*m"),
        "losses": (
            lambda x, t: [
                raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=t),
                raw.SoftmaxCrossEntropyWithLogits(features=x, labels=tf.nn.softmax(-x)),
            ],
            "n 3",
            "int32: n",
        ),
    }
)
def test_case(case, options):
    agree(*case, **options)
