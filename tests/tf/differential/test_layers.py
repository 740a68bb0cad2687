from tests.tf.compare import agree, cases, dim, raw, tf, v1, weights

IMAGE = "n h w 4"
DATA, RANDOM = {"data": range(3)}, {"values": False}
RULES_ONLY = {"values": None}
EXPLICIT = [[0, 0], [1, 2], [0, 1], [0, 0]]


def lstm(op, x, **options):
    state = tf.zeros([dim(x, -2), 2]) + 0.5
    peepholes = dict.fromkeys(("wci", "wcf", "wco"), weights(2))
    inputs = {"cs_prev": state, "h_prev": -state, "w": weights(5, 8), "b": weights(8), **peepholes}
    if "Cell" not in op:
        inputs["seq_len_max"] = tf.cast(dim(x), tf.int64)
    return getattr(raw, op)(x=x, **inputs, **options)


def suppress(op, x, **options):
    thresholds = {"iou_threshold": 0.2} | ({} if op[-1] in "n2" else {"score_threshold": -0.5})
    return getattr(raw, op)(boxes=x, scores=x[:, 0], max_output_size=4, **thresholds, **options)


def fused(op, inputs, activation, **attrs):
    from tensorflow.python.framework import op_def_registry
    from tensorflow.python.framework.op_def_library import apply_op

    operands = dict(zip(("input", "filter", "args", "host_args"), inputs), num_args=1)
    if op == "_FusedMatMul":
        operands = dict(zip(("a", "b", "args"), inputs))
    defaults = {
        attr.name: None for attr in op_def_registry.get(op).attr if attr.HasField("default_value")
    }
    attrs = defaults | operands | attrs | {"fused_ops": ["BiasAdd", activation]}
    attrs.pop("num_host_args", None)
    return apply_op(op, name="fused", **attrs)


def quantized(x):
    return tf.bitcast(tf.cast(100 * x, tf.uint8), tf.quint8)


@cases(
    {
        "explicit": (
            lambda x: [
                tf.nn.conv2d(x, weights(3, 2, 4, 5), 2, EXPLICIT),
                tf.nn.max_pool2d(x, 3, 2, EXPLICIT),
            ],
            IMAGE,
        ),
        "free_channels": (
            lambda x: tf.nn.conv2d(x, weights(1, 1, 2, 4), 1, "SAME"),
            "1 2 2 c",
            {"sizes": [{"c": c} for c in range(1, 9)]},
        ),
        "blocks": (lambda x: tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2)[:, 2:], 2), "n h w 8"),
        "lrn": (lambda x: tf.nn.lrn(x, 1, 2.0, 0.5, 0.75), IMAGE),
        "resize_bytes": (lambda x: tf.image.resize(x, [3, 4]), "uint8: n h w 3"),
        "resize_filtered": (
            lambda x: [
                tf.image.resize(x, [4, 2 * dim(x, 2)], method, antialias=True)
                for method in ("area", "bilinear", "bicubic", "lanczos3", "mitchellcubic")
            ],
            IMAGE,
        ),
        "resize_gaussian": (
            lambda x: tf.image.resize(x, [4, 7], "gaussian"),
            IMAGE,
            {"values": 0.1},
        ),
        "fused_pad": (
            lambda x: raw.FusedPadConv2D(
                input=x,
                paddings=EXPLICIT,
                filter=weights(2, 2, 4, 3),
                mode="SYMMETRIC",
                strides=[1, 2, 2, 1],
                padding="SAME",
            ),
            "1 h+1 w 4",  # TensorFlow's values are wrong in later samples
        ),
        "fused_resize": (
            lambda x: raw.FusedResizeAndPadConv2D(
                input=x,
                size=[5, 2 * dim(x, 2)],
                paddings=[[0, 0], [1, 2], [1, 0], [0, 0]],
                filter=weights(2, 2, 4, 3),
                mode="REFLECT",
                strides=[1, 2, 2, 1],
                padding="VALID",
            ),
            "1 h w 4",
        ),
        "fused_conv": (
            lambda x: fused(
                "_FusedConv2D",
                [x, weights(2, 2, 4, 3), [weights(3)], []],
                "LeakyRelu",
                strides=[1, 2, 1, 1],
                padding="SAME",
            ),
            IMAGE,
        ),
        "fused_matmul": (
            lambda x: fused("_FusedMatMul", [x, weights(4, 3), [weights(3)]], "Relu6"),
            "n 4",
        ),
        "audio": (
            lambda x: raw.Mfcc(
                spectrogram=raw.AudioSpectrogram(input=x, window_size=20, stride=3),
                sample_rate=16000,
            ),
            "10*n c",
            RULES_ONLY,
        ),
        "decode": (
            lambda x: [
                tf.io.decode_png(tf.io.encode_png(x)),
                tf.io.decode_image(tf.io.encode_jpeg(x), 3, expand_animations=False),
                tf.io.decode_raw(tf.fill([dim(x)], "abcd"), tf.int16),
            ],
            "uint8: h w 3",
            RULES_ONLY | DATA,
        ),
        "text": (
            lambda x: [
                tf.strings.to_hash_bucket_fast(text := tf.strings.lower(tf.as_string(x)), 7),
                tf.strings.to_number(tf.strings.join([text, "0"])),
                raw.LookupTableFindV2(
                    table_handle=raw.MutableHashTableV2(key_dtype=tf.string, value_dtype=tf.int64),
                    keys=text,
                    default_value=tf.constant(0, tf.int64),
                ),
            ],
            "int32: n m",
            RULES_ONLY,
        ),
        "colors": (
            lambda x: [
                tf.image.hsv_to_rgb(tf.image.rgb_to_hsv(x := tf.sigmoid(x))),
                tf.image.adjust_contrast(x, 2.0),
                tf.image.adjust_hue(x, -0.3),
                tf.image.adjust_saturation(x, 1.5),
            ],
            "n h w 3",
        ),
        "ctc": (
            lambda x, n: tf.sparse.to_dense(tf.nn.ctc_greedy_decoder(x, n + 2)[0][0]),
            "t+3 n 3",
            "int32: n",
            DATA,
        ),
        "crop_and_resize": (
            lambda x, b: [
                tf.image.crop_and_resize(x, b, tf.zeros([dim(b)], "int32"), [3, 2], method, 7)
                for method in ("bilinear", "nearest")
            ],
            IMAGE,
            "m 4",
        ),
        "nms": (
            lambda x: [suppress(f"NonMaxSuppression{v}", x) for v in ("", "V2", "V3")],
            "n 4",
            DATA,
        ),
        "nms_v4": (lambda x: suppress("NonMaxSuppressionV4", x), "n 4", DATA),
        "nms_padded": (
            lambda x: suppress("NonMaxSuppressionV4", x, pad_to_max_output_size=True),
            "n 4",
        ),
        "nms_v5": (lambda x: suppress("NonMaxSuppressionV5", x, soft_nms_sigma=0.0), "n 4", DATA),
        "nms_soft": (
            lambda x: suppress(
                "NonMaxSuppressionV5", tf.abs(x), soft_nms_sigma=0.5, pad_to_max_output_size=True
            ),
            "n 4",
        ),
        "nms_combined": (
            lambda b, x: [
                tf.image.combined_non_max_suppression(b, x, 2, 7, 0.3, 0.0, pad)
                for pad in (False, True)
            ],
            "n m 1 4",
            "n m k",
        ),
        "fake_quant": (
            lambda x: [
                raw.FakeQuantWithMinMaxArgs(inputs=x),
                raw.FakeQuantWithMinMaxVars(
                    inputs=x, min=-0.3, max=1.1, num_bits=4, narrow_range=True
                ),
                raw.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=[-1.0, 0.2], max=[0.7, 1.0]),
            ],
            "n 2",
        ),
        "round_trip": (
            lambda x: [
                raw.QuantizeAndDequantizeV4(input=x, input_min=0.0, input_max=0.0),
                raw.QuantizeAndDequantizeV3(input=x, input_min=-1.0, input_max=0.5, num_bits=4),
                raw.QuantizeAndDequantizeV2(
                    input=x,
                    input_min=0.0,
                    input_max=2.0,
                    signed_input=False,
                    range_given=True,
                    round_mode="HALF_UP",
                ),
            ],
            "n 2",
        ),
        "dequantize": (
            lambda x: [
                raw.Dequantize(input=quantized(x), min_range=-1.0, max_range=2.1, mode=mode)
                for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
            ],
            "int32: n",
        ),
        "block_lstm": (lambda x: lstm("BlockLSTM", x, use_peephole=True, cell_clip=0.6), "t n 3"),
        "block_lstm_v2": (lambda x: lstm("BlockLSTMV2", x), "t n 3"),
        "lstm_cell": (lambda x: lstm("LSTMBlockCell", x), "n 3"),
        "gru_cell": (
            lambda x, h: raw.GRUBlockCell(
                x=x,
                h_prev=h,
                w_ru=weights(5, 4),
                w_c=weights(5, 2),
                b_ru=weights(4),
                b_c=weights(2),
            ),
            "n 3",
            "n 2",
        ),
        "random": (
            lambda x: [
                tf.random.uniform(shape := tf.shape(x)),
                tf.random.uniform(shape, 2, 9, tf.int64),
                tf.random.normal(shape, dtype=tf.float64),
                tf.random.truncated_normal(shape),
                tf.random.stateless_normal(shape, [1, 2]),
                tf.random.stateless_uniform(shape, [1, 2], 0, 5, tf.int32),
                tf.random.categorical(x, 3),
                tf.random.shuffle(x),
                v1.nn.dropout(x, rate=0.5),
            ],
            "n m",
            RANDOM,
        ),
    }
)
def test_case(case, options):
    agree(*case, **options)
