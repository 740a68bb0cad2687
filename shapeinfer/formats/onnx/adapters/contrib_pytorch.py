"""What onnxruntime's training exporter leaves to PyTorch: `ATen` nodes and Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from shapeinfer.formats.onnx.contrib import contrib, once_known, without_rule
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Adapter, Wired, adapts
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import INT64, Graph, Op
from shapeinfer.ops.axes import Transpose, Unfold
from shapeinfer.ops.calls import Call
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.elementwise import Combine
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.losses import NegativeLogLikelihood, SoftmaxCrossEntropy
from shapeinfer.ops.pooling import AveragePool, MaxPool
from shapeinfer.ops.pytorch import (
    Diagonal,
    Draws,
    GroupNormWithStatistics,
    Opaque,
    PoolPlanes,
    ResizeLast,
)
from shapeinfer.ops.reductions import ArgReduce, Reduce
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.ops.shared.windows import Window

Ints = Sequence[int]


@contrib("NegativeLogLikelihoodLossInternal", "SoftmaxCrossEntropyLossInternal", inputs=4)
def _loss(node: OnnxNode) -> Op | Wired:
    """The last input, a label to ignore, changes no shape."""
    kind = SoftmaxCrossEntropy if node.op_type.startswith("Softmax") else NegativeLogLikelihood
    op = kind(reduces=node.one_of("reduction", "mean", "sum", "none") != "none")
    if (dtype := node.dtype("output_type")) is None:
        return Wired(op, (0, 1, 2))
    body = Graph(node.op_type)
    scores, labels = body.add(Cast(dtype), [body.input("scores")]), body.input("labels")
    body.outputs = body.add(op, [scores, labels], op.outputs)
    return Wired(Call(body, hidden=True), (0, 1))


@contrib("PythonOp")
def _python_op(node: OnnxNode) -> Op:
    """The first output is the function's context."""
    dtypes = map(dtype_of, node.attr("output_tensor_types"))
    return Opaque("PythonOp", ((INT64, 0), *zip(dtypes, node.attr("output_tensor_ranks"))))


def _extreme(kind: str) -> Adapter:
    def along(axis: Ints, keeps: Ints) -> Op:
        body = Graph(kind)
        x = body.input("x")
        body.outputs = [
            body.add(Reduce(kind, bool(keeps[0])), [x, np.array(axis, INT64)]),
            body.add(ArgReduce(kind == "max", axis[0], bool(keeps[0])), [x]),
        ]
        return Call(body, hidden=True)

    def adapter(node: OnnxNode) -> Op | Wired:
        if len(node.inputs) == 1:
            return Reduce(kind, keep_dims=False)
        return (
            once_known(node, (1, 2), (0,), along) if len(node.inputs) == 3 else without_rule(node)
        )

    return adapter


def _arg_max(node: OnnxNode) -> Op | Wired:
    if node.has_input(1):
        return once_known(
            node, (1, 2), (0,), lambda a, keeps: ArgReduce(True, a[0], bool(keeps[0]))
        )
    return once_known(node, (2,), (0,), lambda keeps: None if keeps[0] else _flat_arg_max())


def _flat_arg_max() -> Op:
    body = Graph("argmax")
    flat = body.add(Reshape(), [body.input("x"), np.array([-1], INT64)])
    body.outputs = [body.add(ArgReduce(True, 0, keep_dims=False), [flat])]
    return Call(body, hidden=True)


def _window(kernel: Ints, strides: Ints, pads: Ints, dilations: Ints, ceil: Ints) -> Window:
    """One number serves both axes, and no strides mean the kernel's size."""
    pairs = [(*numbers, *numbers)[:2] for numbers in (kernel, strides or kernel, dilations, pads)]
    return Window(pairs[0], pairs[1], pairs[2], pairs[3] * 2, ceil_mode=bool(ceil[0]))


def _average_pool(kernel: Ints, strides: Ints, pads: Ints, ceil: Ints, counts: Ints) -> Op:
    return PoolPlanes(AveragePool(_window(kernel, strides, pads, (1,), ceil), bool(counts[0])))


def _resize(count: int, mode: str) -> Adapter:
    """Without sizes, the node has float scales."""
    op = ResizeLast(count, mode)
    return lambda node: Wired(op, (0, 1)) if node.has_input(1) else without_rule(node)


def _of_first(settings: int, make: Callable[..., Op]) -> Adapter:
    """An op on the first input, which takes the next ones as numbers."""
    return lambda node: (
        without_rule(node)
        if any(node.inputs[settings + 1 :])
        else once_known(node, range(1, settings + 1), (0,), make)
    )


_OPERATORS: dict[str, Adapter] = {
    "_adaptive_avg_pool2d": _resize(2, "average"),
    "argmax": _arg_max,
    "avg_pool2d": _of_first(5, _average_pool),
    "bitwise_or": lambda node: Combine("BitwiseOr", np.bitwise_or),
    "diagonal": _of_first(3, lambda offset, a, b: Diagonal(offset[0], (a[0], b[0]))),
    "embedding": lambda node: Wired(Gather(), (0, 1)),
    "max": _extreme("max"),
    "max_pool2d_with_indices": _of_first(5, lambda *n: PoolPlanes(MaxPool(_window(*n), True))),
    "min": _extreme("min"),
    "multinomial": lambda node: Wired(Draws(), (0, 1)),
    "native_group_norm": lambda node: once_known(
        node, (6,), (0, 1, 2, 7), lambda groups: GroupNormWithStatistics(groups[0])
    ),
    "numpy_T": lambda node: Transpose(),
    "unfold": _of_first(3, lambda axis, size, step: Unfold(axis[0], size[0], step[0])),
    "upsample_bicubic2d": _resize(2, "cubic"),
    **{f"upsample_nearest{count}d": _resize(count, "nearest") for count in (1, 2, 3)},
}


@adapts("ATen", domain="org.pytorch.aten")
def _aten(node: OnnxNode) -> Op | Wired:
    return _OPERATORS.get(node.attr("operator", "").removeprefix("aten::"), without_rule)(node)
