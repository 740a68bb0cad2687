"""Sparse and ragged tensors."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import INT64
from shapeinfer.ops.arithmetic import Mul
from shapeinfer.ops.axes import AddAxes
from shapeinfer.ops.containers.sparse import (
    FillEmptyRows,
    RaggedRange,
    RaggedToDense,
    SparseReshape,
)
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.matrices import Adjoint
from shapeinfer.ops.reshaping import ExpandOneWay, Flatten
from shapeinfer.ops.scattering import ScatterND
from shapeinfer.ops.segments import Segment
from shapeinfer.ops.sources import Fill, ShapeOf

_ONE_RAGGED_AXIS = (("ROW_SPLITS",), ("FIRST_DIM_SIZE", "VALUE_ROWIDS"))


@adapts("SparseReshape", ports="output_indices output_shape", typed=None)
def _reshape(node: Spelling, *inputs: str) -> list[str]:
    return node.add_many(SparseReshape(), 2, *inputs)


@adapts(
    "SparseFillEmptyRows",
    ports="output_indices output_values empty_row_indicator reverse_index_map",
    typed=(1, "T"),
)
def _fill_empty_rows(node: Spelling, *inputs: str) -> list[str]:
    return node.add_many(FillEmptyRows(), 4, *inputs)


@adapts("RaggedRange", ports="rt_nested_splits rt_dense_values")
def _ragged_range(node: Spelling, *inputs: str) -> list[str]:
    return node.add_many(RaggedRange(node.dtype("Tsplits", INT64)), 2, *inputs)


@adapts("RaggedTensorToTensor", typed=(1, "T"))
def _ragged_to_dense(node: Spelling, *inputs: str) -> str:
    if node.attr("row_partition_types") not in _ONE_RAGGED_AXIS:
        raise NotImplementedError
    return node.add(RaggedToDense(), *inputs)


@adapts("SparseToDense", typed=(2, "T"))
def _sparse_to_dense(node: Spelling, indices: str, shape: str, values: str, default: str) -> str:
    rows = node.add(Flatten(1), node.add(AddAxes((-1,)), indices))
    values = node.add(ExpandOneWay(), values, node.add(ShapeOf(0, 1), rows))
    return node.add(ScatterND(from_end=False), node.add(Fill(), shape, default), rows, values)


@adapts("SparseTensorDenseMatMul", typed=(1, "T"))
def _sparse_matmul(node: Spelling, places: str, values: str, shape: str, b: str) -> str:
    outer = int(node.flag("adjoint_a"))
    rows, columns = (node.add(Gather(1), places, np.array(axis)) for axis in (outer, 1 - outer))
    b = node.add(Adjoint(), b) if node.flag("adjoint_b") else b
    weights = node.add(AddAxes((1 - outer,)), values)
    weights = node.add(Adjoint(), weights) if outer else weights
    terms = node.add(Mul(), node.add(Gather(), b, columns), weights)
    return node.add(Segment("sum"), terms, rows, node.add(Gather(), shape, np.array(outer)))
