"""Serialized examples, and strings taken apart. These have rules, and no kernels."""

from __future__ import annotations

from collections.abc import Sequence

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import INT32, INT64, STRING
from shapeinfer.ops.containers.sparse import RaggedBincount
from shapeinfer.ops.encoded import DecodedEach, JoinedRows, RaggedEach, RemadeRows, SparseEach


def _ports(prefix: str, dense_types: str) -> str:
    """Those of sparse and dense features."""
    sparse = (
        f"{prefix}sparse_{part}*{prefix}sparse_types" for part in ("indices", "values", "shapes")
    )
    return f"{' '.join(sparse)} {prefix}dense_values*{dense_types}"


def _ragged_ports(prefix: str, *splits: str) -> str:
    return " ".join(f"{prefix}ragged_{p}*{prefix}ragged_value_types" for p in ("values", *splits))


_FORM = "examples with these features"
_EXAMPLE = _ports("", "Tdense")
_CONTEXT = _ports("context_", "Tcontext_dense")
_LISTS = _ports("feature_list_", "feature_list_dense_types")
_LENGTHS = "feature_list_dense_lengths*feature_list_dense_types"


def _by_part(features: Sequence[Sequence[str]]) -> list[str]:
    """The first part of each feature, then the second of each, and so on."""
    return [name for parts in zip(*features) for name in parts]


def _features(node: Spelling, x: str, prefix: str, dense_types: str, steps: int = 0) -> list[str]:
    """Sparse and dense ones. A feature list has one more axis, of `steps`."""
    dtypes = node.attr(f"{prefix}sparse_types", ())
    sparse = [node.add_many(SparseEach(dtype, 1 + steps, form=_FORM), 3, x) for dtype in dtypes]
    dense = []
    for dtype, dims in zip(
        node.attr(dense_types, ()), node.attr(f"{prefix}dense_shapes", ()), strict=True
    ):
        sizes = (dim if isinstance(dim, int) else None for dim in dims)
        dense.append(node.add(DecodedEach(dtype, (*[None] * steps, *sizes), form=_FORM), x))
    return _by_part(sparse) + dense


def _ragged(node: Spelling, x: str, prefix: str, levels: int) -> list[str]:
    types = (node.attr(f"{prefix}ragged_{part}_types", ()) for part in ("value", "split"))
    ops = [RaggedEach(values, splits, form=_FORM) for values, splits in zip(*types, strict=True)]
    return _by_part([node.add_many(op, 1 + levels, x) for op in ops])


@adapts("ParseExample", "ParseSingleExample", ports=_EXAMPLE, typed=None)
@adapts("ParseExampleV2", ports=f"{_EXAMPLE} {_ragged_ports('', 'row_splits')}", typed=None)
def _parse_example(node: Spelling, x: str, *keys_and_defaults: str) -> list[str]:
    return _features(node, x, "", "Tdense") + _ragged(node, x, "", 1)


@adapts("ParseSingleSequenceExample", ports=f"{_CONTEXT} {_LISTS}", typed=None)
@adapts("ParseSequenceExample", ports=f"{_CONTEXT} {_LISTS} {_LENGTHS}", typed=None)
@adapts(
    "ParseSequenceExampleV2",
    ports=f"{_CONTEXT} {_ragged_ports('context_', 'row_splits')} {_LISTS} {_LENGTHS} "
    + _ragged_ports("feature_list_", "outer_splits", "inner_splits"),
    typed=None,
)
def _parse_sequence_example(node: Spelling, x: str, *keys_and_defaults: str) -> list[str]:
    counted = () if "Single" in node.op_type else node.attr("feature_list_dense_types", ())
    return [
        *_features(node, x, "context_", "Tcontext_dense"),
        *_ragged(node, x, "context_", 1),
        *_features(node, x, "feature_list_", "feature_list_dense_types", steps=1),
        *(node.add(DecodedEach(INT64, ()), x) for _ in counted),
        *_ragged(node, x, "feature_list_", 2),
    ]


@adapts("DecodeCSV", typed=None)
def _decode_csv(node: Spelling, records: str, *defaults: str) -> list[str]:
    return [
        node.add(DecodedEach(dtype, (), form="records with these columns"), records)
        for dtype in node.attr("OUT_TYPE")
    ]


@adapts("StringSplit", "StringSplitV2", ports="indices values shape", typed=None)
def _split(node: Spelling, x: str, separator: str) -> list[str]:
    return node.add_many(SparseEach(STRING, 1, rank=1), 3, x)


@adapts("UnicodeDecode", ports="row_splits char_values", typed=None)
@adapts("UnicodeDecodeWithOffsets", ports="row_splits char_values char_to_byte_starts", typed=None)
def _unicode_decode(node: Spelling, x: str) -> list[str]:
    form = "valid text" if node.attr("errors", "") == "strict" else ""
    characters, splits = node.add_many(
        RaggedEach(INT32, node.dtype("Tsplits", INT64), form=form), 2, x
    )
    if node.op_type == "UnicodeDecode":
        return [splits, characters]
    return [splits, characters, node.add(DecodedEach(INT64, ()), characters)]


@adapts("UnicodeEncode", typed=None)
def _unicode_encode(node: Spelling, characters: str, splits: str) -> str:
    return node.add(JoinedRows(), characters, splits)


@adapts("StringNGrams", ports="ngrams ngrams_splits", typed=None)
def _ngrams(node: Spelling, tokens: str, splits: str) -> list[str]:
    return node.add_many(RemadeRows(), 2, tokens, splits)


@adapts("RaggedBincount", typed=(3, "T"))
def _ragged_bincount(node: Spelling, *inputs: str) -> str:
    return node.add(RaggedBincount(node.flag("binary_output")), *inputs)
