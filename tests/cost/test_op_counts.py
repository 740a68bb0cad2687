"""Each op's count, against one worked out from its spec."""

import importlib
import inspect
import pkgutil
import re
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

import shapeinfer
import shapeinfer.ops
from shapeinfer import Op
from shapeinfer.dims import Dim
from tests.ops.contrib_nodes import Fed, Node, ints, stored
from tests.oracle import model
from tests.tf.build import Nodes

SIZES = {"b": 2, "s": 5, "t": 7, "p": 3}
b, s, t, p = SIZES.values()
ONE, ZERO = np.float32(1), np.uint8(0)


def standard(op, inputs, outputs=1, opset=21, **attributes):
    return Node(op, inputs, outputs, **attributes).standard(opset)


def quantized(dims):
    return [Fed(dims, "uint8"), ONE, ZERO]


def at_sizes(size):
    return size.evaluate(SIZES) if isinstance(size, Dim) else size


LENGTHS = [ints("b", 1), np.int32(9)]
CASES = [
    (standard("Conv", ["b 4 s t", "6 2 3 3"], group=2, pads=[1] * 4), b * 6 * s * t * 2 * 9),
    (standard("Conv", ["b 4 t", "6 4 3"], strides=[2]), b * 6 * 3 * 4 * 3),
    (standard("ConvTranspose", ["b 4 s", "4 3 2"], group=2, strides=[2]), b * 4 * s * 3 * 2),
    (standard("DeformConv", ["b 2 s t", "3 2 1 1", "b 2 s t"]), b * 3 * s * t * 2),
    (standard("ConvInteger", [Fed("b 2 s", "uint8"), Fed("3 2 2", "uint8")]), b * 3 * 4 * 2 * 2),
    (standard("QLinearConv", [*quantized("b 2 s"), *quantized("3 2 2"), ONE, ZERO]), b * 48),
    (standard("MatMul", ["b 1 s 3", "t 3 4"]), b * t * s * 3 * 4),
    (standard("MatMul", ["3", "b 3 4"]), b * 3 * 4),
    (standard("Gemm", ["3 s", "4 3"], transA=1, transB=1), s * 3 * 4),
    (standard("MatMulInteger", [Fed("s 3", "uint8"), Fed("3 4", "uint8")]), s * 3 * 4),
    (standard("QLinearMatMul", [*quantized("s 3"), *quantized("3 4"), ONE, ZERO]), s * 3 * 4),
    (standard("Einsum", ["b s 3", "b t 3"], equation="bqd,bkd->bqk"), b * s * t * 3),
    (standard("Einsum", ["b 1 s 3", "t 3 4"], equation="...ij,...jk"), b * t * s * 3 * 4),
    (standard("Einsum", ["s 3", "3 4", "4 t"], equation="ij,jk,kl->il"), s * 3 * 4 + s * 4 * t),
    (standard("Einsum", ["s t"], equation="ij->j"), 0),
    (standard("RNN", ["s b 3", "1 4 3", "1 4 4"], hidden_size=4), s * b * 4 * (3 + 4)),
    (standard("GRU", ["s b 3", "1 12 3", "1 12 4"], [0, 1], hidden_size=4), s * b * 12 * 7),
    (
        standard("LSTM", ["s b 3", "2 16 3", "2 16 4"], hidden_size=4, direction="bidirectional"),
        2 * s * b * 16 * 7,
    ),
    (Node("FusedConv", ["b 2 s t", "3 2 1 1"], activation="Relu"), b * 3 * s * t * 2),
    (Node("NhwcConv", ["b s t 2", "3 1 1 2"]), b * 3 * s * t * 2),
    (Node("FusedGemm", ["s 3", "3 4"], activation="Relu"), s * 3 * 4),
    (Node("FusedMatMul", ["b 3 s", "b 3 t"], transA=1), b * s * 3 * t),
    (Node("GemmFastGelu", ["b s 3", "3 4"]), b * s * 3 * 4),
    (Node("DynamicQuantizeMatMul", ["s 3", stored("3 4", "uint8"), ONE]), s * 3 * 4),
    (Node("QGemm", [*quantized("3 s"), *quantized("3 4")], transA=1), s * 3 * 4),
    (
        Node("MatMulNBits", ["b s 32", stored("6 2 8", "uint8"), "12"], K=32, N=6, block_size=16),
        b * s * 32 * 6,
    ),
    (Node("Attention", ["b s 6", "6 24", "24"], num_heads=2), b * s * (6 * 24 + 2 * s * 8)),
    (
        Node("Attention", ["b s 6", "6 28", "28"], num_heads=2, qkv_hidden_sizes=[8, 8, 12]),
        b * s * (6 * 28 + s * (8 + 12)),
    ),
    (
        Node("Attention", ["b s 6", "6 24", "24", None, "2 b 2 p 4"], 2, num_heads=2),
        b * s * (6 * 24 + 2 * (p + s) * 8),
    ),
    (Node("MultiHeadAttention", ["b s 8", "b t 8", "b t 12"], num_heads=2), b * s * t * (8 + 12)),
    (Node("MultiHeadAttention", ["b s 8", "b t 2 2 4"], num_heads=2), b * s * t * 16),
    (Node("MultiHeadAttention", ["b s 2 3 4"], num_heads=2), b * s * s * 16),
    (
        Node("MultiHeadAttention", [*["b s 8"] * 3, *[None] * 3, *["b 2 p 4"] * 2], 3, num_heads=2),
        b * s * (p + s) * 16,
    ),
    (
        Node(
            "GroupQueryAttention",
            ["b 1 64", "b 1 32", "b 1 32", "b 2 20 16", "b 2 20 16", *LENGTHS],
            3,
            num_heads=4,
            kv_num_heads=2,
        ),
        b * 4 * 9 * (16 + 16),
    ),
    (Node("MoE", ["b s 8", "b*s 3", "3 6 8", None, "3 8 6"], k=2), b * s * 2 * (48 + 48)),
    (
        Node(
            "QMoE",
            ["s 8", "s 3", stored("3 6 4", "uint8"), "3 6", None, stored("3 8 3", "uint8"), "3 8"],
            k=2,
        ),
        s * 2 * (48 + 48),
    ),
    (standard("Softmax", ["b s"]), 0),
]
if onnx.defs.onnx_opset_version() >= 23:
    cached = ["b 4 s 8", "b 2 t 8", "b 2 t 6", None, "b 2 p 8", "b 2 p 6"]
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
    CASES += [
        (standard("Attention", cached, 3, 23), b * 4 * s * (p + t) * (8 + 6)),
        (standard("Attention", ["b s 32", "b t 16", "b t 12"], 1, 23, **heads), b * 4 * s * t * 14),
    ]


@pytest.mark.parametrize(("node", "macs"), CASES, ids=[str(node) for node, _ in CASES])
def test_count(node, macs):
    cost = node.result.cost()
    assert (at_sizes(cost.macs), cost.uncounted) == (macs, [])


@pytest.mark.parametrize(
    ("op", "weights", "macs"),
    [("Conv2D", (3, 3, 4, 6), 9 * 4 * 6), ("DepthwiseConv2dNative", (3, 3, 4, 2), 9 * 4 * 2)],
)
def test_tensorflow_convolutions(op, weights, macs):
    g = Nodes()
    x, w = g.input("x", [2, 5, 7, 4]), g.const("w", np.zeros(weights), dtype="float32")
    g.add("y", op, x, w, strides=[1] * 4, padding="SAME")
    cost = shapeinfer.infer_shapes(g.proto).cost()
    assert (cost.macs, cost.weight_bytes) == (2 * 5 * 7 * macs, 4 * np.prod(weights))
    assert cost.peak_bytes == 4 * 2 * 5 * 7 * (4 + (6 if op == "Conv2D" else 8))
    assert [(node.label, node.op) for node in cost.nodes] == [("y", op)]


def test_linear_model():
    proto = model(
        """g (float[b, 3] x) => (y) {
            y = ai.onnx.ml.LinearRegressor<targets = 2, coefficients = [1., 2., 3., 4., 5., 6.]>(x)
        }""",
        ai_onnx_ml=1,
    )
    assert at_sizes(shapeinfer.infer_shapes(proto).cost().macs) == b * 6


@pytest.mark.parametrize(
    ("body", "op", "reason"),
    [
        ("y = Det(x)", "Det", "it has no count"),
        ("y = other.Thing(x)", "other.Thing", "it has no rule"),
        ("y = MatMul(z, x)", "MatMul", "a shape is not known"),
    ],
)
def test_what_has_no_count_is_listed(body, op, reason):
    proto = model(f"g (float[b, 3, 3] x, float[] z) => (y) {{ {body} }}", other=1)
    uncounted = shapeinfer.infer_shapes(proto).cost().to_dict()["uncounted"]
    assert uncounted == [{"node": "y", "op": op, "reason": reason}]


def test_every_op_that_multiplies_matrices_has_a_cost():
    modules = pkgutil.walk_packages(shapeinfer.ops.__path__, "shapeinfer.ops.")
    members = (vars(importlib.import_module(module.name)).values() for module in modules)
    ops = {op for each in members for op in each if inspect.isclass(op) and issubclass(op, Op)}
    signs = re.compile(r" @ |einsum|tensordot|convolve|attended\(|linalg\.(?!norm)|fft\.|matmul\(")
    named = re.compile("(Attention|Indexer|Conv|MatMul|Gemm)$")  # some have no kernel
    missing = {
        op.__name__
        for op in ops
        if (signs.search(inspect.getsource(op.eval)) or named.search(op.__name__))
        and not hasattr(op, "cost")
    }
    # These use a product to pack bits, or to interpolate.
    assert missing <= {"Pack", "FilteredResize", "AffineGrid", "RoiAlign"}


class Copy(Op):
    def rules(self, s, x, y):
        s.like(y, x)


class Counted(Copy):
    def cost(self, x, y):
        return x.size * y.shape[-1]


class Broken(Copy):
    def cost(self, x, y):
        return x.size / 2


@dataclass(frozen=True)
class WithField(Copy):
    cost: int
    other: int


@pytest.mark.parametrize(
    ("op", "macs"), [(Counted(), b * 9), (Copy(), None), (Broken(), None), (WithField(3, 4), None)]
)
def test_custom_op(op, macs):
    graph = shapeinfer.Graph(outputs=["y"])
    graph.add(op, [graph.input("x", "float32", ["b", 3])], "y")
    cost = shapeinfer.infer_shapes(graph).cost()
    assert (None if cost.uncounted else at_sizes(cost.macs)) == macs
