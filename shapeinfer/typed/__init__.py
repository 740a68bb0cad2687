"""The lowered graph: primitives with explicit attributes, and a fact on every edge."""

from shapeinfer.typed.graph import TypedGraph
from shapeinfer.typed.lowering import lower

__all__ = ["TypedGraph", "lower"]
