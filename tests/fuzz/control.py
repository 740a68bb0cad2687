"""Steps with subgraphs."""

import numpy as np

from tests.fuzz import steps, windows
from tests.fuzz.arithmetic import condition, dim, scalar, size, size_or
from tests.fuzz.builder import FLOAT, ints
from tests.fuzz.stepwise import port

_BOOL, _INT64 = np.dtype(bool), np.dtype(np.int64)


def _grow(inner, x):
    """Add a few steps to a subgraph, starting from `x`, and return its result."""
    inner.pool.append(x)
    for _ in range(inner.between(0, 2)):
        inner.attempt(inner.one_of(*steps.STEPS, *windows.STEPS, branch, loop))
    return inner.op("Identity", inner.pool[-1])


def _test_of_data(b, x):
    return b.op("Greater", b.op("ReduceSum", x, keepdims=0), np.float32(0))


def branch(b):
    x = b.tensor()
    test = _test_of_data(b, x) if b.chance(0.2) else scalar(b, condition(b))
    test = "flag" if "flag" in next(iter(b.lanes.values())) and b.chance(0.8) else test
    graphs = {}
    for name, taken in (("then_branch", True), ("else_branch", False)):
        inner = b.inner([key for key, values in b.lanes.items() if values[test].item() == taken])
        graphs[name] = inner.graph([], [_grow(inner, x)])
    return b.op("If", test, **graphs)


def squeeze_if_one(b):
    x = b.tensor()
    axis = b.axis(b.rank(x))
    test = b.op("Equal", dim(b, x, axis), ints(1))
    yes = b.inner([key for key, values in b.lanes.items() if values[test].item()])
    no = b.inner()
    squeezed = yes.graph([], [yes.on_axes("Squeeze", x, [axis])])
    return b.op("If", test, then_branch=squeezed, else_branch=no.graph([], [no.op("Identity", x)]))


def loop(b):
    x, stops = b.tensor(), b.one_of("never", "never", "counter", "size", "data")
    trips = scalar(b, size_or(b, 0, 1, 3, 5)) if stops == "never" or b.chance() else None
    limit, axis = scalar(b, size(b)), b.axis(b.rank(x))
    go = b.op("Less", np.int64(0), limit) if b.chance(0.3) else np.array(True)

    inner = b.inner()
    index, going, count, state = (next(b.names) for _ in range(4))
    inner.define(index, lambda values: np.array(0, _INT64))
    inner.define(going, lambda values: np.array(True))
    inner.define(count, lambda values: np.array(0, _INT64))
    inner.define(state, lambda values: values[x])
    next_count = inner.op("Add", count, np.int64(b.one_of(1, 1, 2)))
    next_state = _next_state(inner, state, x, axis, b.one_of(index, count))
    if stops == "counter":
        again = inner.op("Less", b.one_of(next_count, index), limit)
    elif stops == "size":
        again = inner.op("Less", scalar(inner, dim(inner, next_state, axis)), limit)
    else:
        again = _test_of_data(inner, next_state) if stops == "data" else inner.op("Identity", going)
    scans = [_grow(inner, b.one_of(x, state))] if b.chance(0.4) else []

    ports = [port(index, _INT64, []), port(going, _BOOL, []), port(count, _INT64, [])]
    body = inner.graph([*ports, port(state, FLOAT)], [again, next_count, next_state, *scans])
    _, *results = b.op("Loop", trips, go, np.int64(0), x, body=body, outputs=2 + len(scans))
    return b.one_of(*results)


def _next_state(inner, state, x, axis, counter):
    style = inner.between(0, 4)
    position = inner.on_axes("Unsqueeze", counter, [0])
    if style == 0:
        return inner.op("Concat", state, x, axis=axis)
    if style == 1:
        return inner.op("Concat", state, inner.op("Gather", x, position, axis=axis), axis=axis)
    if style == 2:
        start = inner.one_of(position, ints(1))
        return inner.op("Slice", state, start, ints(2**63 - 1), ints(axis))
    return _grow(inner, state)


STEPS = [branch, branch, squeeze_if_one, loop, loop]
