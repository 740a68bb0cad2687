"""Gathering, scattering, selecting and segments."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import INT32, INT64
from shapeinfer.ops.arithmetic import Neg
from shapeinfer.ops.axes import AddAxes, Transpose
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.gathering import Gather, GatherElements, GatherND, OneHot
from shapeinfer.ops.logical import Comparison
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.scattering import ScatterND
from shapeinfer.ops.segments import Bincount, Partition, Segment, Stitch
from shapeinfer.ops.selecting import (
    Difference,
    NonZero,
    ReverseSequence,
    SearchSorted,
    TopK,
    Unique,
)
from shapeinfer.ops.shared.numerics import zero_of
from shapeinfer.ops.slicing import Concat
from shapeinfer.ops.sources import Fill

_SEGMENTS = {"Max": "max", "Min": "min", "Prod": "prod", "Sum": "sum"}
_SCATTERS = {"Add": "add", "Max": "max", "Min": "min", "Update": "none"}
_SPARSE_SEGMENTS = {
    f"SparseSegment{name}{counted}": kind
    for name, kind in {"Mean": "mean", "SqrtN": "sqrt_n", "Sum": "sum"}.items()
    for counted in ("", "WithNumSegments")
}

adapts_plainly(
    {"Gather": Gather(from_end=False), "GatherNd": GatherND(from_end=False)}, (0, "Tparams")
)
adapts_plainly(
    {f"TensorScatter{name}": ScatterND(how, from_end=False) for name, how in _SCATTERS.items()}
)
adapts_plainly(
    {"ScatterNdNonAliasingAdd": ScatterND("add", from_end=False), "SegmentMean": Segment("mean")}
)
adapts_plainly(
    {
        pattern.format(name): Segment(kind)
        for name, kind in _SEGMENTS.items()
        for pattern in ("Segment{}", "Segment{}V2", "UnsortedSegment{}")
    }
)
adapts_plainly(dict.fromkeys(("DynamicStitch", "ParallelDynamicStitch"), Stitch()), None)
adapts_plainly({"Bincount": Bincount()}, (2, "T"))


@adapts("GatherV2", settings=(2,), typed=(0, "Tparams"))
def _gather(node: Spelling, x: str, indices: str, axis: list[int]) -> str:
    return node.add(Gather(axis[0], node.attr("batch_dims", 0), from_end=False), x, indices)


@adapts("ScatterNd", typed=(1, "T"))
def _scatter(node: Spelling, indices: str, updates: str, shape: str) -> str:
    zeros = node.add(Fill(), shape, zero_of(node.dtype("T")))
    return node.add(ScatterND("add", from_end=False), zeros, indices, updates)


@adapts("TensorScatterSub")
def _scatter_negated(node: Spelling, x: str, indices: str, updates: str) -> str:
    return node.add(ScatterND("add", from_end=False), x, indices, node.add(Neg(), updates))


@adapts("OneHot", typed=(2, "T"))
def _one_hot(node: Spelling, indices: str, depth: str, on: str, off: str) -> str:
    pair = node.add(Concat(0), *(node.add(AddAxes((0,)), value) for value in (off, on)))
    return node.add(OneHot(node.attr("axis", -1), wraps=False), indices, depth, pair)


@adapts("Where")
def _where(node: Spelling, x: str) -> str:
    return node.add(Transpose((1, 0)), node.add(NonZero(), x))


@adapts("TopK", "TopKV2", ports="values indices")
def _top_k(node: Spelling, x: str, k: str | None = None) -> list[str]:
    op = TopK(index_dtype=node.dtype("index_type", INT32))
    return node.add_many(op, 2, x, k or ints(node.attr("k")))


@adapts("InTopK", "InTopKV2", typed=(1, "T"))
def _in_top_k(node: Spelling, scores: str, targets: str, k: str | None = None) -> str:
    own = node.add(GatherElements(1), scores, node.add(AddAxes((1,)), targets))
    better = node.add(Cast(INT64), node.add(Comparison(">"), scores, own))
    count = node.add(Reduce("sum", keep_dims=False), better, ints(1))
    return node.add(Comparison("<"), count, node.add(Cast(INT64), k or np.array(node.attr("k"))))


def _unique(node: Spelling, x: str, axis: list[int] | None = None) -> list[str]:
    op = Unique(axis[0] if axis else None, sort=False, index_dtype=node.dtype("out_idx", INT32))
    y, _, inverse, counts = node.add_many(op, 4, x)
    return [y, inverse, counts] if "Counts" in node.op_type else [y, inverse]


adapts("Unique", ports="y idx")(_unique)
adapts("UniqueV2", ports="y idx", settings=(1,))(_unique)
adapts("UniqueWithCounts", ports="y idx count")(_unique)
adapts("UniqueWithCountsV2", ports="y idx count", settings=(1,))(_unique)


@adapts("ListDiff", ports="out idx")
def _list_diff(node: Spelling, x: str, other: str) -> list[str]:
    return node.add_many(Difference(node.dtype("out_idx", INT32)), 2, x, other)


@adapts("LowerBound", "UpperBound")
def _search_sorted(node: Spelling, ordered: str, values: str) -> str:
    op = SearchSorted(node.op_type == "UpperBound", node.dtype("out_type", INT32))
    return node.add(op, ordered, values)


@adapts("ReverseSequence")
def _reverse_sequence(node: Spelling, x: str, lengths: str) -> str:
    return node.add(ReverseSequence(node.attr("batch_dim", 0), node.attr("seq_dim")), x, lengths)


@adapts(*_SPARSE_SEGMENTS)
def _sparse_segment(node: Spelling, x: str, indices: str, *groups: str) -> str:
    rows = node.add(Gather(from_end=False), x, indices)
    return node.add(Segment(_SPARSE_SEGMENTS[node.op_type]), rows, *groups)


@adapts("DynamicPartition")
def _partition(node: Spelling, x: str, ids: str) -> list[str]:
    count = node.count("num_partitions")
    return node.add_many(Partition(count), count, x, ids)


@adapts("DenseBincount", typed=(2, "T"))
def _bincount(node: Spelling, x: str, size: str, weights: str) -> str:
    return node.add(Bincount(by_row=True, binary=node.flag("binary_output")), x, size, weights)
