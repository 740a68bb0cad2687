"""What onnxruntime refuses of an operand: a size is a conflict, and a value is a risk."""

import numpy as np
import pytest

from tests.ops import test_contrib_attention, test_contrib_layers, test_contrib_quantized
from tests.ops.contrib_nodes import Fed, Node

NODES = [
    *test_contrib_attention.ON_THE_CPU,
    *test_contrib_layers.ON_THE_CPU,
    *test_contrib_quantized.ON_THE_CPU,
]
WIDENED = {  # (input, axis)
    "MultiHeadAttention": [(9, 0), (9, 1), (9, 2)],
    "DecoderMaskedMultiHeadAttention": [(3, 1), (10, 0)],
    "MoE": [(2, 1), (3, 1), (4, 1), (4, 2)],
    "QMoE": [(2, 1), (3, 0), (3, 1), (4, 1), (5, 2), (6, 1)],
    "LinearAttention": [(4, 2), (5, 2)],
    "GatedDeltaNet": [(4, 0), (4, 2), (7, 0), (8, 0)],
    "MatMulIntegerToFloat": [(3, 0)],
    "DynamicQuantizeLSTM": [(8, 1), (10, 0)],
    "MatMulNBits": [(1, 0), (1, 2), (3, 1)],
    "GatherBlockQuantized": [(2, 0), (2, 1), (3, 1)],
}


@pytest.mark.parametrize(
    ("op", "position", "axis"), [(op, *place) for op, places in WIDENED.items() for place in places]
)
def test_a_widened_operand_is_a_conflict(op, position, axis):
    for node in (node for node in NODES if node.op == op):
        feeds = node.feeds(node.sizes[0])
        arrays = [feeds.get(f"x{i}", given) for i, given in enumerate(node.inputs)]
        if position < len(arrays) and np.ndim(x := arrays[position]) > axis:
            break
    arrays[position] = np.concatenate([x, x.take([0], axis)], axis)
    widened = Node(op, arrays, node.outputs, **node.attributes)
    assert widened.infer().conflicts
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        widened.theirs()


@pytest.mark.parametrize(
    ("op", "position"),
    [
        ("Attention", 3),
        ("GroupQueryAttention", 5),
        ("GroupQueryAttention", 9),
        ("MultiHeadAttention", 9),
        ("GatedDeltaNet", 3),
        ("DynamicQuantizeLSTM", 4),
    ],
)
def test_values_that_stop_onnxruntime_are_a_risk(op, position):
    for node in (node for node in NODES if node.op == op):
        feeds = node.feeds(node.sizes[0])
        arrays = [feeds.get(f"x{i}", given) for i, given in enumerate(node.inputs)]
        if position < len(arrays) and (x := arrays[position]) is not None:
            break
    arrays[position] = Fed(" ".join(map(str, x.shape)), x.dtype.name, -100)
    fed = Node(op, arrays, node.outputs, **node.attributes)
    assert [risk.kind for risk in fed.result.risks].count("values") >= 1
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        fed.theirs()
