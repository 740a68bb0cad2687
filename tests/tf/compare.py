"""Hold inferred facts and kernel values against what TensorFlow really computes."""

import os

import numpy as np
import pytest

import shapeinfer
from shapeinfer.dims import evaluate, parse_size, symbols_of
from shapeinfer.graph.execute import execute
from tests.comparing import assert_same
from tests.oracle import assert_facts_hold

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # its kernels check fewer shapes
tf = pytest.importorskip("tensorflow")
v1, raw = tf.compat.v1, tf.raw_ops

_RUNS = 6
_CONFIG = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
_CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True


def graph_of(build, *inputs):
    """Each input is text such as `"n 3"` or `"int32: n 3"`, and is named x0, x1 and so on."""
    with tf.Graph().as_default() as graph:
        labels, placeholders = {}, []
        for number, text in enumerate(inputs):
            dtype, _, dims = text.rpartition(":")
            labels[f"x{number}"] = [int(d) if d.isdigit() else d for d in dims.split()]
            shape = [d if isinstance(d, int) else None for d in labels[f"x{number}"]]
            placeholders.append(v1.placeholder(dtype or "float32", shape, f"x{number}"))
        outputs = tf.nest.flatten(build(*placeholders))
        outputs = [tf.identity(output, f"y{number}") for number, output in enumerate(outputs)]
    return graph, labels, [output.name for output in outputs]


def agree(
    build, *inputs, stored=True, values=True, resolved=True, catches=True, sizes=None, data=()
):
    """Infer once, and compare with TensorFlow at several sizes.

    With `catches`, sizes that TensorFlow refuses must break a requirement. `data` names the
    outputs whose size data may decide. `stored` checks TensorFlow's static shapes too.
    """
    graph, labels, outputs = graph_of(build, *inputs)
    result = shapeinfer.infer_shapes(graph.as_graph_def(add_shapes=stored), inputs=labels)
    assert not result.conflicts, result.conflicts
    assert not result.stale, result.stale
    assert not resolved or not result.unresolved, result.unresolved
    for number, name in enumerate(outputs):
        kinds = {result.symbols[s.name].kind for s in _symbols(result[name].shape)}
        assert number in data or kinds <= {"input"}, f"{name}: {result[name]}"
    names = [name for name, fact in result.tensors.items() if _can_fetch(graph, name, fact)]
    random, accepted = np.random.default_rng(0), 0
    symbols = [name for name, symbol in result.symbols.items() if symbol.kind == "input"]
    drawn = ({name: int(random.integers(1, 10)) for name in symbols} for _ in range(_RUNS))
    with v1.Session(graph=graph, config=_CONFIG) as session:
        for at in sizes or drawn:
            feeds = {f"{x}:0": _feed(graph, x, dims, at, random) for x, dims in labels.items()}
            broken = _broken(result, at)
            if any("window" in requirement.reason for requirement in broken):
                continue  # TensorFlow then gives an empty or arbitrary result, or crashes
            admitted = not broken and _fit(result, at, feeds)
            try:
                seen = dict(zip(names, map(_array, session.run(names, feeds))))
            except tf.errors.OpError as error:
                assert not (catches and admitted), f"{at} is admitted: {error.message[-400:]}"
                continue
            assert admitted, f"{at} runs, and is refused by {broken}"
            accepted += 1
            assert_facts_hold(result, at, seen, resolved)
            if values is not None:
                _compare_kernels(result.graph, feeds, seen, values)
    assert accepted
    return result


def _symbols(shape):
    return [symbol for dim in shape or () for symbol in symbols_of(dim)]


def _can_fetch(graph, name, fact):
    tensor = graph.get_tensor_by_name(name)
    is_plain = fact.content is None and tensor.dtype not in (tf.resource, tf.variant)
    return (
        is_plain
        and graph.is_fetchable(tensor.op)
        and (tensor.op.type != "Placeholder" or name[0] == "x")
    )


def _array(value):
    array = np.asarray(value)
    if array.dtype.kind in "SO":
        return np.vectorize(lambda text: text.decode(errors="replace"), [object])(array)
    return array.view(array.dtype[0]) if array.dtype.names else array  # a quantized type


def _feed(graph, name, dims, sizes, random):
    dtype = graph.get_tensor_by_name(f"{name}:0").dtype.as_numpy_dtype
    shape = [parse_size(str(dim), sizes.__getitem__) for dim in dims]
    if np.dtype(dtype).kind in "iub":
        return random.integers(2 if dtype is np.bool_ else 3, size=shape).astype(dtype)
    numbers = random.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        numbers = numbers + 1j * random.normal(size=shape)
    return np.asarray(numbers).astype(dtype)


def _value(formula, sizes):
    return evaluate(formula, {symbol: sizes[symbol.name] for symbol in symbols_of(formula)})


def _broken(result, sizes):
    known = (r for r in result.requires if all(s.name in sizes for s in r.test.symbols))
    return [requirement for requirement in known if not _value(requirement.test, sizes)]


def _fit(result, sizes, feeds):
    return all(
        tuple(_value(dim, sizes) for dim in result[name].shape) == feed.shape
        for name, feed in feeds.items()
    )


def _compare_kernels(graph, feeds, seen, values):
    def observe(node, results):
        for name, mine in zip(node.outputs, results):
            if name in seen:
                theirs = seen[name]
                assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape), name
                if values:
                    assert_same(mine, theirs, 1e-4 if values is True else values, name)

    given = {name: default.load() for name, default in graph.defaults.items()} | feeds
    inputs = [given.get(name) for name in graph.inputs]
    execute(graph, inputs, observe)


def weights(*shape, dtype=np.float32):
    return tf.constant(np.random.default_rng(shape).normal(size=shape).astype(dtype))


def dim(x, axis=0):
    return tf.shape(x)[axis]


def cases(table):
    """Parametrize a test by a table of `name: (build, *inputs)`, with options in a last dict."""
    rows = [
        (row[:-1], row[-1]) if isinstance(row[-1], dict) else (row, {}) for row in table.values()
    ]
    return pytest.mark.parametrize(("case", "options"), rows, ids=list(table))
