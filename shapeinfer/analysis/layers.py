"""The multiply-accumulates by module."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from shapeinfer.analysis.compute import NodeCost
from shapeinfer.analysis.cost import Cost
from shapeinfer.dims import Size, total
from shapeinfer.graph.modules import module_of

_NUMBER = re.compile(r"(\d{1,18})")


class Layer(NamedTuple):
    """A module, or a node that shows none. `macs` is that of all `copies` together."""

    name: str
    copies: int
    ops: list[str]
    macs: Size


def layers(cost: Cost) -> list[Layer]:
    """Modules that cost the same and differ only in numbers make one entry.

    That is `layers.*/mlp`, or `layers.{0-3,7}/mlp` where other such modules cost differently.
    """
    modules: dict[tuple[str, bool], list[NodeCost]] = {}
    for node in _at_reference(cost, cost.nodes):
        module = "/".join(module_of(node.node, node.label) or ())
        modules.setdefault((module or node.label, bool(module)), []).append(node)
    alike: dict[tuple[str, Size], list[tuple[str, list[NodeCost]]]] = {}
    for (name, is_module), own in modules.items():
        pattern = _NUMBER.sub("0", name) if is_module else name
        alike.setdefault((pattern, total(node.macs for node in own)), []).append((name, own))
    entries = Counter(pattern for pattern, _ in alike)
    return [
        Layer(
            _merged([name for name, _ in group], is_all=entries[pattern] == 1),
            len(group),
            list(dict.fromkeys(node.op for _, own in group for node in own)),
            macs * len(group),
        )
        for (pattern, macs), group in alike.items()
    ]


def _at_reference(cost: Cost, nodes: list[NodeCost]) -> Iterator[NodeCost]:
    """An If that is left open stands for the side that gives it its cost at the typical sizes."""
    for node in nodes:
        if node.sides:
            sums = [sum(cost.at_reference(each.macs) for each in side) for side in node.sides]
            is_first = sums[0] == cost.at_reference(node.macs)
            yield from _at_reference(cost, node.sides[0 if is_first else 1])
        else:
            yield node


def _merged(names: list[str], is_all: bool) -> str:
    pieces = map(set, zip(*map(_NUMBER.split, names)))
    return "".join(
        each.pop() if len(each) == 1 else "*" if is_all else _numbers(each) for each in pieces
    )


def _numbers(texts: set[str]) -> str:
    ordered = enumerate(sorted(texts, key=int))
    runs = ([t for _, t in run] for _, run in groupby(ordered, lambda at: int(at[1]) - at[0]))
    return "{" + ",".join(f"{run[0]}-{run[-1]}" if run[2:] else ",".join(run) for run in runs) + "}"
