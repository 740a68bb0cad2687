"""Fix the sizes of random graphs, free them again, and hold the result against the original.

A graph may use a size in any way, and its fixed form has lost how. So only a graph that keeps its
rows apart has one right answer: with a batch of 1 freed, it must match or be refused.

The long mode is `python -m tests.fuzz.freeing --graphs 5000`.
"""

import itertools
import sys

import numpy as np
import onnx

import shapeinfer
from shapeinfer.errors import BakedSizeError
from tests.freeing.round_trip import ROWS, is_close
from tests.fuzz.campaign import campaign
from tests.fuzz.cases import feeds_at
from tests.fuzz.stepwise import Invalid, run_node, session


def compare(case, tally):
    """What is wrong with the case's freed forms. `tally` counts the verdicts."""
    for symbol in case.runs[0]:
        sizes = next((run for run in case.runs[::-1] if all(run.values())), None)
        if sizes and (truth := _by_rows(case.model, sizes, symbol)):
            for fixed in ({symbol: 1}, sizes | {symbol: 1}):
                verdict = _verdict(case.model, symbol, fixed, *truth)
                tally[verdict.partition(":")[0]] += 1
                if verdict.startswith("wrong"):
                    yield f"{symbol} freed from {fixed}, at {sizes}: {verdict}"


def _by_rows(model, sizes, symbol):
    """Inputs with three rows and their result, if each row's result is its own."""
    ports = {port.name: _labels(port) for port in model.graph.input}
    if any(dims.count(symbol) > 1 for dims in ports.values()):
        return None
    feeds = feeds_at(model.graph.input, sizes | {symbol: ROWS})
    rows = [
        {
            n: x.take([k], ports[n].index(symbol)) if symbol in ports[n] else x
            for n, x in feeds.items()
        }
        for k in range(ROWS)
    ]
    try:
        whole, *parts = (_run(model, each) for each in (feeds, *rows))
    except Invalid:
        return None
    if any(part.shape != parts[0].shape or part.ndim != whole.ndim for part in parts):
        return None
    axes = [axis for axis, size in enumerate(parts[0].shape) if size == 1]
    is_telling = not any(is_close(a, b) for a, b in itertools.combinations(parts, 2))
    is_apart = any(is_close(whole, np.concatenate(parts, axis)) for axis in axes)
    return (feeds, whole) if is_telling and is_apart else None


def _labels(port):
    return [dim.dim_param or dim.dim_value for dim in port.type.tensor_type.shape.dim]


def _run(model, feeds):
    values = feeds | {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    for node in model.graph.node:
        values |= zip(node.output, run_node(node, values, model.opset_import[0].version))
    return values[model.graph.output[0].name]


def _verdict(model, symbol, sizes, feeds, expected):
    fixed = shapeinfer.infer_shapes(model, sizes=sizes).specialize()
    inputs = {
        port.name: ["batch" if dim == symbol else sizes.get(dim, dim) for dim in _labels(port)]
        for port in model.graph.input
    }
    try:
        freed = shapeinfer.make_dynamic(fixed, inputs)
        (found,) = session(freed.model).run(None, feeds)
    except BakedSizeError as error:
        return f"refused: {error}"
    except Exception as error:
        return f"wrong: {error!r}\n{onnx.printer.to_text(fixed)}"
    if is_close(found, expected):
        return "matches"
    if _without_ones(found).shape == _without_ones(expected).shape and _has_rows(found, expected):
        return "rows in another axis"
    texts = map(onnx.printer.to_text, (fixed, freed.model))
    return f"{'doubted' if freed.doubts else 'wrong'}: {found} for {expected}\n{''.join(texts)}"


def _without_ones(x):
    return np.empty(sorted(size for size in x.shape if size != 1))


def _has_rows(found, expected):
    """Which axis of size 1 held the batch, a fixed graph need not tell."""
    rows = [
        [
            np.moveaxis(x, axis, 0).reshape(ROWS, -1)
            for axis in range(x.ndim)
            if x.shape[axis] == ROWS
        ]
        for x in (found, expected)
    ]
    return any(itertools.starmap(is_close, itertools.product(*rows)))


def fault_of(case, tally):
    tally["graphs"] += 1
    fault = next(compare(case, tally), None)
    return fault and f"{fault}\n{case}"


if __name__ == "__main__":
    sys.exit(campaign(__doc__, 5_000, fault_of))
