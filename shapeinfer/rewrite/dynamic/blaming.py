"""Follow a size that would not change back to the constants that it comes from."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from shapeinfer.rewrite.dynamic.choices import ClashError, Remark
from shapeinfer.rewrite.dynamic.layouts import Flow
from shapeinfer.rewrite.dynamic.site import Outcome, Step

_TABLES_NAMED = 2


def traced(
    clash: ClashError, index: int, steps: Sequence[Step], outcomes: Sequence[Outcome]
) -> Remark:
    """The fault, with the nearest constants of the old size, and the nodes that read them."""
    assert clash.fault is not None
    olds = {axis.old for axis in clash.wanted if axis.is_free and axis.old > 1}
    reads = steps[index].reads
    pending = deque((index, reads[p]) for p in clash.operands if p < len(reads))
    visited, tables = set(), list[tuple[str, ...]]()
    while pending and len(tables) < _TABLES_NAMED:
        reader, read = pending.popleft()
        if read is None or read in visited:
            continue
        visited.add(read)
        if not _holds(flow := outcomes[read[0]].outputs[read[1]], olds):
            continue
        if flow.sources:
            tables.append((*flow.sources, steps[reader].shown.label))
        else:
            pending += ((read[0], earlier) for earlier in steps[read[0]].reads)
    if steps[index].node.kind == "output" and reads[0]:
        tables.append((steps[reads[0][0]].shown.label,))
    names = (*(name for table in tables for name in table), *clash.fault.names)
    return Remark(clash.fault.message, tuple(dict.fromkeys(names)))


def _holds(flow: Flow, olds: set[int]) -> bool:
    return any(
        not factor.is_free and not factor.old % old
        for axis in flow.axes or ()
        for factor in axis.factors
        for old in olds
    )
