"""Sequences and optionals."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import Declared, Fact, Op, SequenceOf
from shapeinfer.ops.containers.optionals import MakeOptional, OptionalGetElement, OptionalHasElement
from shapeinfer.ops.containers.sequence_parts import ConcatFromSequence, SplitToSequence
from shapeinfer.ops.containers.sequences import (
    SequenceAt,
    SequenceConstruct,
    SequenceEmpty,
    SequenceErase,
    SequenceInsert,
    SequenceLength,
)

adapts_plainly(
    {
        "OptionalGetElement": OptionalGetElement(),
        "OptionalHasElement": OptionalHasElement(),
        "SequenceAt": SequenceAt(),
        "SequenceConstruct": SequenceConstruct(),
        "SequenceErase": SequenceErase(),
        "SequenceInsert": SequenceInsert(),
        "SequenceLength": SequenceLength(),
    }
)


@adapts("SequenceEmpty")
def _sequence_empty(node: OnnxNode) -> Op:
    return SequenceEmpty(dtype_of(node.attr("dtype", 1)))


@adapts("SplitToSequence")
def _split_to_sequence(node: OnnxNode) -> Op:
    return SplitToSequence(node.attr("axis"), node.flag("keepdims"))


@adapts("ConcatFromSequence")
def _concat_from_sequence(node: OnnxNode) -> Op:
    return ConcatFromSequence(node.attr("axis"), node.flag("new_axis"))


@adapts("Optional")
def _optional(node: OnnxNode) -> Op:
    return MakeOptional() if node.has_input(0) else MakeOptional(_kind_of(node.attr("type")))


def _kind_of(declared: Declared) -> Fact:
    """An empty optional has no sizes, so only the kind and dtype of its element count."""
    if declared.container == "sequence":
        return Fact(content=SequenceOf(0, _kind_of(declared.element or Declared()), (), True))
    return Fact(declared.dtype)
