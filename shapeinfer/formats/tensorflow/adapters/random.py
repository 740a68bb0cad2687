"""Random tensors. The kernels follow the distributions, and not TensorFlow's generators."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import FLOAT32, FLOAT64, INT32, INT64, Array, DType
from shapeinfer.ops.arithmetic import Add, Mul, Sub
from shapeinfer.ops.casts import Cast, CastLike
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.random import Distribution, Multinomial, Random, TruncatedNormal

_UINT64 = np.dtype(np.uint64)


def _seed(node: Spelling) -> int:
    return abs(int(node.attr("seed", 0)))


def _draw(node: Spelling, shape: str, dtype: DType) -> str:
    family = TruncatedNormal if "Truncated" in node.op_type else Distribution
    distribution = family("normal" if "Normal" in node.op_type else "uniform", seed=_seed(node))
    return node.add(Random(distribution, dtype), shape)


@adapts(
    *("RandomStandardNormal", "RandomUniform", "TruncatedNormal"),
    *("StatelessRandomNormal", "StatelessRandomUniform", "StatelessTruncatedNormal"),
    *("StatelessRandomNormalV2", "StatelessRandomUniformV2", "StatelessTruncatedNormalV2"),
    typed=None,
)
def _floats(node: Spelling, shape: str, *seeds: str) -> str:
    return _draw(node, shape, node.dtype("dtype", FLOAT32))


@adapts("RandomUniformInt", "StatelessRandomUniformInt", "StatelessRandomUniformIntV2", typed=None)
def _integers(node: Spelling, shape: str, *others: str) -> str:
    low, high = others[-2:]
    width = node.add(Cast(FLOAT64), node.add(Sub(), high, low))
    offsets = node.add(Mul(), _draw(node, shape, FLOAT64), width)
    return node.add(Add(), node.add(CastLike(), offsets, low), low)


@adapts("Multinomial", "StatelessMultinomial", settings=(1,))
def _multinomial(node: Spelling, logits: str, samples: list[int], *seeds: str) -> str:
    return node.add(Multinomial(samples[0], node.dtype("output_dtype", INT64), _seed(node)), logits)


@adapts("RandomShuffle", "StatelessShuffle")
def _shuffle(node: Spelling, x: str, *seeds: str) -> str:
    seed = _seed(node)

    def shuffled(rows: Array) -> Array:
        return np.random.default_rng(seed).permutation(rows) if rows.ndim else rows

    return node.add(Map(node.op_type, shuffled), x)


def _generator(node: Spelling, *seeds: str) -> list[str]:
    """The key, counter and algorithm that stateless ops take. No kernel here reads them."""
    state = [(ints(1), _UINT64), (ints(2), _UINT64)] if seeds else []
    state += [(ints(), INT32)] if "Alg" in node.op_type else []
    return [node.add(Random(Distribution(), dtype), shape) for shape, dtype in state]


adapts("StatelessRandomGetAlg", typed=None)(_generator)
adapts("StatelessRandomGetKeyCounter", ports="key counter", typed=None)(_generator)
adapts("StatelessRandomGetKeyCounterAlg", ports="key counter alg", typed=None)(_generator)
