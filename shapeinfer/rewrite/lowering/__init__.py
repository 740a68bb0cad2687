"""The lowered graph: primitives with explicit attributes, and a fact on every edge."""

from shapeinfer.rewrite.lowering.graph import TypedGraph
from shapeinfer.rewrite.lowering.scopes import lower

__all__ = ["TypedGraph", "lower"]
