"""The report as JSON data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shapeinfer import collector
from shapeinfer.graph import Fact, MapOf, SequenceOf, dtype_name
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import plain_data
from shapeinfer.solution.wording import container_of

FORMAT = 1
_LISTS = ("assumptions", "requires", "risks", "unresolved", "conflicts", "stale")


def report_data(solution: Solution) -> dict[str, Any]:
    outputs = list(dict.fromkeys(solution.graph.outputs))
    constant = {name: solution[name] for name in outputs if name not in solution.tensors}
    return {
        "format": FORMAT,
        "status": solution.status,
        "inputs": list(solution.inputs),
        "outputs": outputs,
        "tensors": _tensors(solution.tensors) | _tensors(constant),
        "inner_tensors": _tensors(solution.inner_tensors),
        "symbols": {name: entry.to_dict() for name, entry in solution.symbols.items()},
        **{key: [entry.to_dict() for entry in getattr(solution, key)] for key in _LISTS},
        "notes": list(solution.notes),
    }


def _tensors(facts: Mapping[str, Fact]) -> dict[str, Any]:
    described: dict[Fact, dict[str, Any]] = {}
    tensors = {}
    with collector.paused():
        for name, fact in facts.items():
            entry = described.get(fact) or described.setdefault(fact, _described(fact))
            tensors[name] = own = entry.copy()
            if entry["shape"] is not None:
                own["shape"] = entry["shape"].copy()
    return tensors


def _described(fact: Fact) -> dict[str, Any]:
    dtype = None if fact.dtype is None else dtype_name(fact.dtype)
    entry: dict[str, Any] = {"dtype": dtype, "shape": plain_data(fact.shape)}
    content = fact.content
    if content is None:
        return entry
    entry["kind"] = container_of(fact)
    if isinstance(content, SequenceOf):
        entry["length"] = plain_data(content.length)
    elif isinstance(content, MapOf):
        entry["key"] = None if content.key is None else dtype_name(content.key)
    return entry | {"element": _described(content.element)}
