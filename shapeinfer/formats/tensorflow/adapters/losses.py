"""The losses."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.ops.activations import Softmax, log_softmax
from shapeinfer.ops.arithmetic import Mul, Neg, Sub
from shapeinfer.ops.assertions import EnsureShape
from shapeinfer.ops.gathering import OneHot
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.sources import ShapeOf


@adapts("L2Loss")
def _l2_loss(node: Spelling, x: str) -> str:
    return node.add(Mul(), node.add(Reduce("sum_square", keep_dims=False), x), node.number(0.5))


@adapts("SoftmaxCrossEntropyWithLogits", ports="loss backprop")
def _cross_entropy(node: Spelling, logits: str, labels: str) -> list[str]:
    terms = node.add(Mul(), labels, node.add(Softmax(kernel=log_softmax), logits))
    loss = node.add(Neg(), node.add(Reduce("sum", keep_dims=False), terms, ints(1)))
    return [loss, node.add(Sub(), node.add(Softmax(), logits), labels)]


@adapts("SparseSoftmaxCrossEntropyWithLogits", ports="loss backprop")
def _sparse_cross_entropy(node: Spelling, logits: str, labels: str) -> list[str]:
    classes = node.add(ShapeOf(1), node.add(EnsureShape((None, None)), logits))
    pair = np.arange(2).astype(node.dtype("T"))
    return _cross_entropy(node, logits, node.add(OneHot(wraps=False), labels, classes, pair))
