"""TensorLists and TensorArrays.

A TensorArray's flow stands for the list itself. Its handle holds whether the list may grow.
"""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import INT32, Array
from shapeinfer.ops.arithmetic import Add, Max, Sub
from shapeinfer.ops.containers.optionals import MakeOptional, OptionalGetElement
from shapeinfer.ops.containers.sequences import SequenceLength
from shapeinfer.ops.containers.tensor_lists import (
    ListConcat,
    ListFromRows,
    ListGather,
    ListGet,
    ListReserve,
    ListResize,
    ListScatter,
    ListSet,
)

_LENGTH = SequenceLength(INT32)
_ZERO, _ONE = np.array(0, INT32), np.array(1, INT32)
_NO, _YES = np.array(False), np.array(True)

adapts_plainly({"TensorListLength": _LENGTH, "TensorListResize": ListResize()}, None)


@adapts("TensorListReserve", typed=None)
def _reserve(node: Spelling, shape: str, count: str | Array) -> str:
    return node.add(ListReserve(node.attr("element_dtype")), shape, count)


@adapts("EmptyTensorList", typed=None)
def _empty(node: Spelling, shape: str, most: str) -> str:
    return _reserve(node, shape, _ZERO)


@adapts("TensorListFromTensor", typed=(0, "element_dtype"))
def _from_tensor(node: Spelling, x: str, shape: str) -> str:
    return node.add(ListFromRows(), x)


@adapts("TensorListGetItem", typed=None)
def _get(node: Spelling, slots: str, index: str, shape: str) -> str:
    return node.add(ListGet(node.dtype("element_dtype")), slots, index, shape)


@adapts("TensorListSetItem", typed=(2, "element_dtype"))
def _set(node: Spelling, slots: str, index: str, x: str) -> str:
    grows = np.array(node.flag("resize_if_index_out_of_bounds"))
    return node.add(ListSet(), slots, index, x, grows)


@adapts("TensorListPushBack", typed=(1, "element_dtype"))
def _push(node: Spelling, slots: str, x: str) -> str:
    length = node.add(_LENGTH, slots)
    longer = node.add(ListResize(), slots, node.add(Add(), length, _ONE))
    return node.add(ListSet(), longer, length, x, _NO)


@adapts("TensorListPopBack", ports="output_handle tensor", typed=None)
def _pop(node: Spelling, slots: str, shape: str) -> list[str]:
    last = node.add(Sub(), node.add(_LENGTH, slots), _ONE)
    return [node.add(ListResize(), slots, last), _get(node, slots, last, shape)]


@adapts("TensorListGather", typed=None)
def _gather(node: Spelling, slots: str, indices: str | None, shape: str) -> str:
    return node.add(ListGather(node.dtype("element_dtype")), slots, indices, shape)


@adapts("TensorListStack", typed=None)
def _stack(node: Spelling, slots: str, shape: str) -> str:
    return _gather(node, slots, None, shape)


@adapts("TensorListConcat", "TensorListConcatV2", ports="tensor lengths", typed=None)
def _concat(
    node: Spelling, slots: str, shape: str | None = None, leading: str | None = None
) -> list[str]:
    op = ListConcat(node.dtype("element_dtype"))
    return node.add_many(op, 2, slots, shape or _stated(node, "element_shape"))


@adapts("TensorListScatterIntoExistingList", typed=(1, "element_dtype"))
def _scatter_into(node: Spelling, slots: str, x: str, indices: str) -> str:
    return node.add(ListScatter(), slots, indices, x, _YES)


@adapts("TensorListScatter", "TensorListScatterV2", typed=(0, "element_dtype"))
def _scatter(node: Spelling, x: str, indices: str, shape: str, count: str | Array = _ZERO) -> str:
    return _scatter_into(node, _reserve(node, shape, node.add(Max(), count, _ZERO)), x, indices)


def _stated(node: Spelling, attribute: str) -> Array:
    """A shape attribute as the input that TensorLists take."""
    dims = node.sizes(attribute)
    return np.array(-1) if dims is None else ints(*(-1 if dim is None else dim for dim in dims))


@adapts("TensorArrayV3", ports="handle flow", typed=None)
def _array(node: Spelling, size: str) -> list[str]:
    handle = node.add(MakeOptional(), np.array(node.flag("dynamic_size")))
    return [
        handle,
        node.add(ListReserve(node.dtype("dtype")), _stated(node, "element_shape"), size),
    ]


@adapts("TensorArrayWriteV3", "TensorArrayScatterV3", typed=(2, "T"))
def _write(node: Spelling, handle: str, where: str, x: str, flow: str) -> str:
    op = ListSet() if "Write" in node.op_type else ListScatter()
    return node.add(op, flow, where, x, node.add(OptionalGetElement(), handle))


@adapts("TensorArrayReadV3", "TensorArrayGatherV3", typed=None)
def _read(node: Spelling, handle: str, where: str, flow: str) -> str:
    op = ListGet if "Read" in node.op_type else ListGather
    return node.add(op(node.dtype("dtype")), flow, where, _stated(node, "element_shape"))


@adapts("TensorArrayConcatV3", ports="value lengths", typed=None)
def _concat_array(node: Spelling, handle: str, flow: str) -> list[str]:
    return node.add_many(ListConcat(node.dtype("dtype")), 2, flow)


@adapts("TensorArraySizeV3", typed=None)
def _size(node: Spelling, handle: str, flow: str) -> str:
    return node.add(_LENGTH, flow)
