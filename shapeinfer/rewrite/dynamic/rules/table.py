"""Which rule tells how an op moves axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapeinfer.graph import Op
from shapeinfer.rewrite.dynamic.layouts import Axis, Flow
from shapeinfer.rewrite.dynamic.site import Site

# For each result its axes; or an operand's flow, handed on; or None if it is as it was.
Results = Sequence[Sequence[Axis] | Flow | None]
Rule = Callable[[Site], Results]
TIED = "its weights hold values for {old} positions, where {size} goes"

_RULES: dict[type[Op], tuple[Rule, bool]] = {}


def rule(*ops: type[Op], is_source: bool = False) -> Callable[[Rule], Rule]:
    """`is_source` marks ops that can make a freed size from a baked number alone."""

    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(ops, (function, is_source)))
        return function

    return register


def rule_of(op: type[Op]) -> tuple[Rule, bool]:
    return next(_RULES[base] for base in op.__mro__ if base in _RULES)
