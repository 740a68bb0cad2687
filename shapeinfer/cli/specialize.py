"""`shapeinfer specialize`."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import Any

from shapeinfer.cli.arguments import infer
from shapeinfer.dims import Dim, symbols_of
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.specialize import Specialized
from shapeinfer.formats.onnx.writer import source_of
from shapeinfer.report.text import conflict_lines
from shapeinfer.solution import Solution
from shapeinfer.words import counted, plain, some

_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", dest="out", metavar="OUT", required=True, help="the model to write")


def run(args: argparse.Namespace) -> int:
    result = infer(args)
    source = source_of(result.solution)
    if result.conflicts:
        refusal = f"{plain(args.out)} is not written: the model cannot run"
        print(*conflict_lines(result.solution), refusal, sep="\n")
        return 1
    special = result.specialization()
    special.save(args.out)
    nodes = counted(_node_count(special.model), "node")
    lines = [f"wrote {args.out}: {nodes}, from {_node_count(source.model):,}"]
    if given := [result.graph.input_named(name) for name in result.solution.options.values]:
        lines.append(f"no longer inputs: {some(given, _SHOWN)}")
    ports = (result[name] for name in (*result.solution.inputs, *result.graph.outputs))
    dims = (dim for fact in ports for dim in fact.shape or ())
    if symbols := dict.fromkeys(s.label or s.name for dim in dims for s in symbols_of(dim)):
        lines.append(f"still dynamic: {some(list(symbols), _SHOWN)}")
    if unresolved := sum(not fact.resolved for fact in result.tensors.values()):
        lines.append(f"unresolved: {counted(unresolved, 'tensor')} (shapeinfer MODEL says why)")
    named = result.solution.nicknamed
    lines += (f"assumes: {named(each)}" for each in _assumed(special, result.solution))
    lost = (*special.unenforced, *special.unchecked)
    lines += (f"no longer enforced: {named(str(each))}" for each in lost)
    if absent := special.absent_weights:
        lines.append(f"weights not found in the model's folder: {some(absent, _SHOWN)}")
    print(*map(plain, lines), sep="\n")
    return 0


def _assumed(special: Specialized, solution: Solution) -> Iterator[str]:
    given = special.assumptions
    if filled := [each.condition for each in given if each.source == "default"]:
        yield f"{some(filled, _SHOWN)} (--allow-empty admits 0)"
    inputs = (solution[name].shape or () for name in solution.inputs)
    axes = Counter(dim for shape in inputs for dim in shape if isinstance(dim, Dim))
    if shared := [str(dim) for dim, count in axes.items() if count > 1]:
        yield f"input axes with one label have one size: {some(shared, _SHOWN)}"
    if others := [each.condition for each in given if each.source in ("option", "arithmetic")]:
        yield some(others, _SHOWN)
    if stored := [each.reason or each.condition for each in given if each.source == "file"]:
        yield some(stored, 1)


def _node_count(model: Any) -> int:
    return sum(len(body.node) for body in protos.bodies(model))
