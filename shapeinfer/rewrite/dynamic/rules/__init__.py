"""How each family of ops moves, merges, splits and mixes axes, and which sizes it bakes in."""

from shapeinfer.rewrite.dynamic.rules import (  # noqa: F401  (they fill the table)
    along,
    containers,
    cutting,
    elementwise,
    filling,
    general,
    indexing,
    padding,
    products,
    regrouping,
    slicing,
    windows,
)
from shapeinfer.rewrite.dynamic.rules.table import rule_of

__all__ = ["rule_of"]
