import numpy as np
import pytest

from shapeinfer.formats.tensorflow import reader  # noqa: F401  (fills the table)
from shapeinfer.formats.tensorflow.table import ADAPTERS
from tests.tf.compare import agree, cases, dim, raw, tf, weights

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BesselI0 BesselI0e Ceil Cos Cosh Elu Erf Erfc Exp
Expm1 Floor Inv IsFinite IsInf IsNan Lgamma Log Log1p LogSoftmax Neg Reciprocal Relu Relu6 Rint
Round Rsqrt Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Square Tan Tanh LeakyRelu
Snapshot StopGradient PreventGradient DeepCopy GuaranteeConst ZerosLike OnesLike L2Loss Rank Size
Shape"""
BINARY = """Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual
Maximum Minimum Mod Mul MulNoNan NextAfter NotEqual Pow RealDiv SquaredDifference Sub TruncateDiv
TruncateMod Xdivy Xlog1py Xlogy Complex"""
ON_INTEGERS = """BitwiseAnd BitwiseOr BitwiseXor Div FloorDiv FloorMod Mod TruncateDiv TruncateMod
LeftShift RightShift Pow"""


def call(op, *tensors):
    names = [argument.name for argument in definition(op).input_arg]
    return getattr(raw, op)(**dict(zip(names, tensors)))


def definition(op):
    from tensorflow.python.framework import op_def_registry

    return op_def_registry.get(op)


@pytest.mark.parametrize("op", UNARY.split())
def test_unary(op):
    agree(lambda x: call(op, 3 * x), "n 3")


@pytest.mark.parametrize("op", BINARY.split())
def test_binary(op):
    agree(lambda a, b: call(op, tf.round(a), b), "n 1 3", "m 3")


@pytest.mark.parametrize("op", ON_INTEGERS.split())
def test_on_integers(op):
    agree(lambda a, b: call(op, 5 * a - 6, b + 1), "int32: n 3", "int32: 3")


@pytest.mark.parametrize("op", ["Angle", "ComplexAbs", "Conj", "Imag", "Real", "Exp"])
def test_on_complex_numbers(op):
    agree(lambda x: call(op, x), "complex64: n")


@pytest.mark.parametrize("op", sorted(name for name in ADAPTERS if "/" not in name))
def test_table_matches_the_op_definition(op):
    entry, known = ADAPTERS[op], definition(op)
    outputs = tuple(argument.name for argument in known.output_arg)
    assert entry.ports == (outputs if len(outputs) > 1 else ())
    if entry.typed:
        position, attribute = entry.typed
        assert known.input_arg[position].type_attr == attribute


@cases(
    {
        "broadcast": (tf.add, "n", "m", {"sizes": [{"n": n, "m": 2} for n in (1, 2, 3)]}),
        "operators": (lambda a, b: [a == b, a != 0, tf.ones([3]) != a], "n 2", "1 2"),
        "add_n": (lambda a, b: tf.add_n([a, b, a]), "n 2", "n 2"),
        "logic": (lambda a, b: (a & b) | ~a, "bool: n 1", "bool: m"),
        "bits": (lambda x: [~x, raw.PopulationCount(x=-x)], "int32: n"),
        "close": (lambda x: raw.ApproximateEqual(x=x, y=x * x, tolerance=0.5), "n"),
        "clip": (lambda x: raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.2), "n"),
        "bias": (tf.nn.bias_add, "n m", "k", {"sizes": [{"n": 2, "m": 3, "k": k} for k in (1, 3)]}),
        "bias_nchw": (lambda x: tf.nn.bias_add(x, weights(3), "NCHW"), "n 3 h w"),
        "select": (lambda c, x: raw.Select(condition=c, x=x, y=-x), "bool: n", "n m"),
        "select_all": (lambda x: raw.Select(condition=x > 0, x=x, y=-x), "n m"),
        "select_v2": (lambda c, x: tf.where(c, x, 0.0), "bool: m", "n 1"),
        "select_sizes": (
            lambda x: tf.zeros(raw.Select(condition=dim(x) > 4, x=tf.shape(x), y=[1, 2])),
            "n m",
        ),
        "casts": (
            lambda x: [tf.cast(3 * x, t) for t in ("int32", "bool", "float16", "complex64")],
            "n",
        ),
        "from_complex": (lambda x: raw.Cast(x=x, DstT=tf.float32), "complex64: n"),
        "scaled_size": (lambda x: tf.zeros([tf.cast(tf.cast(dim(x), "float") / 2, "int32")]), "n"),
        "bitcast": (lambda x: tf.bitcast(tf.bitcast(x, tf.uint8), tf.int32), "n m"),
        "bucketize": (lambda x: raw.Bucketize(input=tf.round(x), boundaries=[-1, 0, 1]), "n"),
        "without_kernel": (lambda x: [tf.math.digamma(x), tf.as_string(x)], "n", {"values": None}),
        "half": (lambda x: tf.tanh(x * np.float16(0.5) + 1), "float16: n", {"values": 1e-2}),
        "constants": (
            lambda: (
                [
                    tf.constant(value, dtype, shape)
                    for dtype in ("float16", "bfloat16", "float64", "int8", "uint64", "complex64")
                    for value, shape in ((3, [2, 3]), ([1, 2, 3], [3]), ([], [0, 2]))
                ]
                + [tf.constant(["a", "é"]), tf.constant([True, False])]
            ),
        ),
    }
)
def test_case(case, options):
    agree(*case, **options)
