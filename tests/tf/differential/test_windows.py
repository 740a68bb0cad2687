import pytest

from tests.tf.compare import agree, cases, dim, raw, tf, weights

IMAGE, VOLUME = "n h w 4", "n d h w 2"


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@cases(
    {
        "conv": (lambda x, p: tf.nn.conv2d(x, weights(3, 2, 4, 5), [2, 3], p), IMAGE),
        "dilated": (lambda x, p: tf.nn.conv2d(x, weights(2, 2, 4, 3), 1, p, dilations=2), IMAGE),
        "grouped": (lambda x, p: tf.nn.conv2d(x, weights(2, 2, 2, 6), 1, p), IMAGE),
        "atrous": (
            lambda x, p: tf.nn.atrous_conv2d(x, weights(2, 2, 4, 3), 2, p),
            IMAGE,
            {"catches": False},
        ),
        "conv1d": (lambda x, p: tf.nn.conv1d(x, weights(3, 2, 4), 2, p), "n t 2"),
        "conv3d": (
            lambda x, p: tf.nn.conv3d(x, weights(2, 1, 3, 2, 3), [1, 2, 1, 2, 1], p),
            VOLUME,
        ),
        "any_rank": (
            lambda x, p: raw.Conv(
                input=x, filter=weights(2, 2, 4, 3), strides=[1, 2, 1, 1], padding=p
            ),
            IMAGE,
        ),
        "depthwise": (
            lambda x, p: tf.nn.depthwise_conv2d(x, weights(3, 2, 4, 2), [1, 2, 2, 1], p),
            IMAGE,
        ),
        "max_pool": (lambda x, p: tf.nn.max_pool2d(x, [3, 2], [2, 3], p), IMAGE),
        "avg_pool": (lambda x, p: tf.nn.avg_pool2d(x, 3, 2, p), IMAGE),
        "pool_v2": (
            lambda x, p: raw.MaxPoolV2(
                input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 1, 1], padding=p
            ),
            IMAGE,
        ),
        "pool3d": (
            lambda x, p: [tf.nn.max_pool3d(x, 2, 2, p), tf.nn.avg_pool3d(x, 2, 1, p)],
            VOLUME,
        ),
        "argmax": (
            lambda x, p: [
                tf.nn.max_pool_with_argmax(x, 2, 2, p, include_batch_in_index=b)
                for b in (False, True)
            ],
            IMAGE,
        ),
        "patches": (
            lambda x, p: tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 2, 1, 1], p),
            IMAGE,
        ),
        "volume_patches": (
            lambda x, p: tf.extract_volume_patches(x, [1, 2, 2, 1, 1], [1, 1, 2, 1, 1], p),
            VOLUME,
            {"stored": False},  # TensorFlow's static shape lacks an axis
        ),
        "dilation": (
            lambda x, p: raw.Dilation2D(
                input=x,
                filter=weights(2, 3, 4),
                strides=[1, 2, 1, 1],
                rates=[1, 2, 1, 1],
                padding=p,
            ),
            IMAGE,
        ),
        "transposed": (
            lambda x, p: tf.nn.conv2d_transpose(
                x,
                weights(3, 2, 5, 4),
                [dim(x), 2 * dim(x, 1) + (p == "VALID"), 3 * dim(x, 2), 5],
                [2, 3],
                p,
            ),
            IMAGE,
        ),
        "transposed_to_skip": (
            lambda x, p: tf.nn.conv2d_transpose(
                tf.nn.max_pool2d(x, 2, 2, "VALID"), weights(2, 2, 4, 4), tf.shape(x), 2, p
            ),
            "n 2*h w 4",
        ),
        "transposed3d": (
            lambda x, p: tf.nn.conv3d_transpose(
                tf.nn.max_pool3d(x, 2, 2, p), weights(2, 2, 2, 2, 2), tf.shape(x), 2, p
            ),
            VOLUME,
        ),
        "transposed_depthwise": (
            lambda x, p: tf.nn.depthwise_conv2d_backprop_input(
                tf.shape(x),
                w := weights(2, 2, 4, 2),
                tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], p),
                [1, 2, 2, 1],
                p,
            ),
            IMAGE,
        ),
    }
)
def test_windows(case, options, padding):
    build, *inputs = case
    agree(lambda x: build(x, padding), *inputs, **options)


@pytest.mark.parametrize("op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"])
@pytest.mark.parametrize("flag", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resize(op, flag):
    def build(x):
        return getattr(raw, op)(images=x, size=[2 * dim(x, 1), 5], **flag)

    agree(build, IMAGE, values=1e-2 if "cubic" in op else True)  # TensorFlow tabulates the cubic


@pytest.mark.parametrize("op", ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"])
@pytest.mark.parametrize(("training", "share"), [(False, 1.0), (True, 1.0), (True, 0.25)])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_batch_norm(op, training, share, layout):
    def build(x):
        w = weights(4)
        vectors = {"scale": w, "offset": -w, "mean": w / 2, "variance": w * w}
        options = {"is_training": training, "exponential_avg_factor": share, "data_format": layout}
        return list(getattr(raw, op)(x=x, **vectors, **options))[:3]

    agree(build, "n 4 h 4")
