"""Variables, and nodes that have only side effects.

A variable's handle is an optional that holds its tensor.
"""

from __future__ import annotations

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import INT32, Constant
from shapeinfer.ops.arithmetic import Add, Sub
from shapeinfer.ops.assertions import Assert, SideEffect
from shapeinfer.ops.containers.optionals import MakeOptional, OptionalHasElement
from shapeinfer.ops.containers.variables import Assign, ReadVariable, Variable
from shapeinfer.ops.gathering import Gather, GatherND
from shapeinfer.ops.sources import ShapeOf


@adapts("Variable", "VariableV2", typed=None)
def _variable(node: Spelling) -> str:
    dtype, dims = node.dtype("dtype"), node.sizes("shape")
    shape = tuple(dim for dim in dims or () if dim is not None)
    if shape != dims:
        raise NotImplementedError  # each assignment may change its shape
    name, read = node.node.name, node.translator.read_variable
    return node.add(Variable(), Constant(dtype, shape, lambda: read and read(name, dtype, shape)))


@adapts("VarHandleOp", typed=None)
def _handle(node: Spelling) -> str:
    return node.add(MakeOptional(), _variable(node))


@adapts("ReadVariableOp", typed=None)
def _read(node: Spelling, handle: str) -> str:
    return node.add(ReadVariable(node.attr("dtype", None)), handle)


@adapts("VarIsInitializedOp", "IsVariableInitialized", typed=None)
def _is_initialized(node: Spelling, variable: str) -> str:
    return node.add(Variable(), node.add(OptionalHasElement(), variable))


@adapts("VariableShape", typed=None)
def _variable_shape(node: Spelling, handle: str) -> str:
    return node.add(ShapeOf(dtype=node.dtype("out_type", INT32)), _read(node, handle))


@adapts("ResourceGather", "ResourceGatherNd", typed=None)
def _gather(node: Spelling, handle: str, indices: str) -> str:
    batch = node.attr("batch_dims", 0)
    slices = Gather(batch, batch, from_end=False)
    op = slices if node.op_type == "ResourceGather" else GatherND(from_end=False)
    return node.add(op, _read(node, handle), indices)


@adapts("Assign", "AssignAdd", "AssignSub")
def _assign(node: Spelling, old: str, new: str) -> str:
    if node.op_type != "Assign":
        new = node.add(Add() if node.op_type == "AssignAdd" else Sub(), old, new)
    return node.add(Assign(), old, new)


@adapts("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp", typed=None)
def _assign_through_handle(node: Spelling, handle: str, new: str) -> list[str]:
    node.add(Assign(), _read(node, handle), new)
    return []


@adapts("Assert", typed=None)
def _assert(node: Spelling, condition: str, *shown: str) -> list[str]:
    return node.add_many(Assert(), 0, condition)


@adapts(
    *("ControlTrigger", "DisableCopyOnRead", "MergeV2Checkpoints", "PrintV2", "SaveV2"),
    *("InitializeTableFromTextFileV2", "InitializeTableV2", "LookupTableImportV2"),
    "TensorArrayCloseV3",
    typed=None,
)
def _side_effect(node: Spelling, *inputs: str) -> list[str]:
    return node.add_many(SideEffect(), 0, *inputs)
