"""Grow a graph while running it at several input sizes, so that it stays valid at some."""

import itertools

import numpy as np
import onnx
from onnx import helper

from tests.fuzz.stepwise import Invalid, port, run_node

FLOAT = np.dtype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


class Builder:
    """One graph or subgraph. A lane holds the tensors of one run, and ends where that fails."""

    def __init__(self, random, opset, lanes, pool=(), names=None):
        self.random, self.opset = random, opset
        self.lanes = lanes
        self.pool = list(pool)  # the float tensors that later steps build on
        self.nodes, self.initializers = [], []
        self.names = names or (f"t{number}" for number in itertools.count())

    def inner(self, keys=None):
        """A builder for a subgraph, which sees the tensors of this one."""
        lanes = {key: dict(self.lanes[key]) for key in keys or self.lanes}
        return Builder(self.random, self.opset, lanes, self.pool, self.names)

    def graph(self, inputs, outputs):
        results = [port(name, self.sample(name).dtype) for name in outputs]
        return helper.make_graph(self.nodes, next(self.names), inputs, results, self.initializers)

    def attempt(self, step):
        """The tensor that a step adds, or None, with the step undone, if too few lanes survive."""
        lanes, nodes, constants = dict(self.lanes), len(self.nodes), len(self.initializers)
        needed = 1 if self.chance(0.15) else 0.6 * len(lanes)
        try:
            name = step(self)
            if len(self.lanes) >= needed:
                self.pool.append(name)
                return name
        except Invalid:
            pass
        self.lanes = lanes
        del self.nodes[nodes:], self.initializers[constants:]
        return None

    def op(self, op_type, *inputs, outputs=None, **attributes):
        """Add a node. An input is a name, None, or an array or number for a constant."""
        names = [x or "" if x is None or isinstance(x, str) else self.constant(x) for x in inputs]
        while names and not names[-1]:
            names.pop()
        results = [next(self.names) for _ in range(outputs or 1)]
        node = helper.make_node(op_type, names, results, **attributes)

        def runs(values):
            try:
                values.update(zip(results, run_node(node, values, self.opset)))
            except Invalid:
                return False
            return True

        self.keep(runs)
        self.nodes.append(node)
        return results if outputs else results[0]

    def on_axes(self, op_type, x, axes, since=13, **attributes):
        """An op whose axes are an attribute before opset `since`, and an input from then on."""
        if self.opset < since or axes is None:
            return self.op(op_type, x, axes=axes, **attributes)
        return self.op(op_type, x, ints(*axes), **attributes)

    def constant(self, value):
        name, array = next(self.names), np.asarray(value)
        self.initializers.append(onnx.numpy_helper.from_array(array, name))
        self.define(name, lambda values: array)
        return name

    def define(self, name, compute):
        for values in self.lanes.values():
            values[name] = compute(values)

    def keep(self, test):
        self.lanes = {key: values for key, values in self.lanes.items() if test(values)}
        if not self.lanes:
            raise Invalid

    def sample(self, name):
        return next(iter(self.lanes.values()))[name]

    def rank(self, name):
        return self.sample(name).ndim

    def fixed_dim(self, name, axis):
        """The dim, if it is the same in every lane."""
        sizes = {values[name].shape[axis:][:1] for values in self.lanes.values()}
        return self.sample(name).shape[axis] if len(sizes) == 1 else None

    # Random choices

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def one_of(self, *options):
        return self.random.choice(options)

    def between(self, low, high):
        return self.random.randint(low, high)

    def tensor(self, least=1, most=6):
        """A tensor with a rank in this range, most often the newest."""
        fitting = [name for name in self.pool if least <= self.rank(name) <= most]
        if not fitting:
            raise Invalid
        return fitting[-1] if self.chance(0.6) else self.random.choice(fitting)

    def axis(self, rank):
        if not rank:
            raise Invalid
        return self.between(-rank, rank - 1)

    def axes(self, rank, most=2):
        if not rank:
            raise Invalid
        chosen = self.random.sample(range(rank), self.between(1, min(rank, most)))
        return [axis - rank * self.chance(0.3) for axis in chosen]

    def weights(self, *shape):
        random = np.random.default_rng(self.random.getrandbits(32))
        return random.integers(-2, 3, shape).astype(FLOAT)
