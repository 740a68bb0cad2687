"""The format-neutral graph, its partial facts, and the base class of ops."""

from shapeinfer.graph.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    STRING,
    UINT8,
    Array,
    DType,
    as_dtype,
    dtype_name,
)
from shapeinfer.graph.facts import BLANK, Fact, MapOf, OptionalOf, SequenceOf, Shape
from shapeinfer.graph.model import Constant, Declared, Graph, Label, Node
from shapeinfer.graph.op import Op, Signature, TypeGroup
from shapeinfer.graph.operands import Operand

__all__ = [
    "BLANK",
    "BOOL",
    "FLOAT32",
    "FLOAT64",
    "INT8",
    "INT32",
    "INT64",
    "STRING",
    "UINT8",
    "Array",
    "Constant",
    "DType",
    "Declared",
    "Fact",
    "Graph",
    "Label",
    "MapOf",
    "Node",
    "Op",
    "Operand",
    "OptionalOf",
    "SequenceOf",
    "Shape",
    "Signature",
    "TypeGroup",
    "as_dtype",
    "dtype_name",
]
