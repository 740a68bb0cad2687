"""At any sizes, what the rules say of symbolic dims is what the kernel does."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import shapeinfer
from shapeinfer.dims import Dim, parse
from shapeinfer.errors import KernelError
from shapeinfer.ops.arithmetic import Sub
from shapeinfer.ops.axes import RemoveAxes, Squeeze
from shapeinfer.ops.selecting import NonZero
from shapeinfer.ops.slicing import Slice
from shapeinfer.ops.sources import Range, ShapeOf, SizeOf

quickly = settings(max_examples=30)
SYMBOLS = ("A", "B", "C")
size_sets = st.lists(
    st.fixed_dictionaries({name: st.sampled_from([1, 0, 2, 3, 7]) for name in SYMBOLS}),
    min_size=4,
    max_size=4,
)
small = st.integers(-8, 8)
indices = small | st.sampled_from([2**63 - 1, -(2**63), 2**31 - 1, 10**9, -(10**9)])


def shapes(least=0):
    return st.lists(st.sampled_from([*SYMBOLS, 1, 1, 4]), min_size=least, max_size=3)


def graph_on(dims):
    """A graph with `x`, and for each symbol an input of that length, named after it."""
    graph = shapeinfer.Graph(outputs=["y"])
    graph.input("x", "float32", dims)
    for name in SYMBOLS:
        graph.input(name, "float32", [name])
    return graph


def size_minus(graph, measure, symbol, offset):
    return graph.add(Sub(), [graph.add(measure, [symbol]), np.array(offset)])


def holds(text, sizes):
    formula = parse(str(text))
    return formula if isinstance(formula, int) else formula.evaluate(sizes)


def check(graph, size_sets, may_be_open=False):
    """The kernel runs just where the report allows, and then the fact and the lowering hold."""
    result = shapeinfer.infer_shapes(graph, allow_empty=SYMBOLS)
    fact, report = result["y"], result.to_dict()
    assert fact.resolved or result.conflicts or may_be_open
    typed = result.lower() if fact.resolved and not result.conflicts else None
    for sizes in size_sets:
        feeds, allowed = {}, not result.conflicts
        for name, declared in graph.inputs.items():
            dims = [sizes.get(dim, dim) for dim in declared.shape]
            feeds[name] = np.random.default_rng(0).integers(0, 3, dims).astype(np.float32)
            allowed &= dims == [holds(dim, sizes) for dim in result[name].shape]
        allowed &= all(holds(entry["condition"], sizes) for entry in report["requires"])
        try:
            y = shapeinfer.run(graph, feeds)["y"]
        except KernelError:
            assert not allowed, (report, sizes)
            continue
        assert allowed and fact.dtype == y.dtype, (report, sizes)
        if typed:
            np.testing.assert_array_equal(typed.run(feeds)["y"], y, strict=True)
            for dim, size in zip(fact.shape, y.shape, strict=True):
                if isinstance(dim, Dim) and (data := report["symbols"].get(str(dim), {})).get(
                    "node"
                ):
                    assert holds(data["min"], sizes) <= size <= holds(data["max"], sizes)
                else:
                    assert holds(dim, sizes) == size, (fact, sizes)


@quickly
@given(shapes(), st.booleans(), size_sets)
def test_non_zero(dims, scalar_as_vector, size_sets):
    graph = graph_on(dims)
    graph.add(NonZero(scalar_as_vector), ["x"], "y")
    check(graph, size_sets)


@quickly
@given(st.data(), shapes(1), st.booleans(), size_sets)
def test_slice_by_numbers(data, dims, like_python, size_sets):
    axes = data.draw(st.lists(st.sampled_from(range(len(dims))), min_size=1, unique=True))
    axes = [axis - len(dims) * data.draw(st.booleans()) for axis in axes]
    starts, ends, steps = (
        np.array([data.draw(choice) for _ in axes])
        for choice in (indices, indices, st.sampled_from([1, -1, 2, -2, 3, -5]))
    )
    graph = graph_on(dims)
    graph.add(Slice(like_python), ["x", starts, ends, np.array(axes), steps], "y")
    check(graph, size_sets)


@quickly
@given(small, small, st.sampled_from([1, -1, 2, -3]), st.booleans(), size_sets)
def test_slice_by_formulas(start, end, step, like_python, size_sets):
    graph = graph_on(["A"])
    bounds = [size_minus(graph, ShapeOf(), *pair) for pair in (("B", start), ("C", end))]
    graph.add(Slice(like_python), ["x", *bounds, None, np.array([step])], "y")
    check(graph, size_sets)


@quickly
@given(shapes(), st.none() | st.lists(st.integers(-3, 2), max_size=2), size_sets)
def test_squeeze(dims, axes, size_sets):
    graph = graph_on(dims)
    graph.add(Squeeze(), ["x", None if axes is None else np.array(axes, np.int64)], "y")
    check(graph, size_sets, may_be_open=not axes and not set(dims).isdisjoint(SYMBOLS))


@quickly
@given(shapes(1), st.lists(st.integers(-3, 2), max_size=2), size_sets)
def test_remove_axes(dims, axes, size_sets):
    graph = graph_on(dims)
    graph.add(RemoveAxes(tuple(axes)), ["x"], "y")
    check(graph, size_sets)


@quickly
@given(st.tuples(*[st.tuples(st.sampled_from([None, *SYMBOLS]), small)] * 3), size_sets)
def test_range(scalars, size_sets):
    graph = graph_on([])
    inputs = [size_minus(graph, SizeOf(), s, n) if s else np.array(n) for s, n in scalars]
    graph.add(Range(), inputs, "y")
    check(graph, size_sets)
