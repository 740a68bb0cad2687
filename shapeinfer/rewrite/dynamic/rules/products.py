"""Matrix products, as sums over labelled axes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from shapeinfer.ops.einsum import Einsum
from shapeinfer.ops.fused.products import MatMulIntegerToFloat, QuantizedGemm, ScaledMatMul
from shapeinfer.ops.linalg import Gemm, MatMul
from shapeinfer.ops.quantized.blockwise import MatMulBnb4, MatMulNBits, MatMulSmallFloats
from shapeinfer.ops.quantized.products import MatMulInteger, MatMulInteger16, QLinearMatMul
from shapeinfer.rewrite.dynamic.joining import Labels, join
from shapeinfer.rewrite.dynamic.layouts import Axis, Tally, merged
from shapeinfer.rewrite.dynamic.rules.general import general
from shapeinfer.rewrite.dynamic.rules.scalars import read_factor
from shapeinfer.rewrite.dynamic.rules.table import TIED, Results, rule
from shapeinfer.rewrite.dynamic.site import Site


def _contracted(site: Site, labels: Labels, result: Sequence[Hashable]) -> list[Axis]:
    summed = list(dict.fromkeys(n for names in labels.values() for n in names if n not in result))
    joined = join(site, labels, summed=summed)
    axes, sums = [joined[label] for label in result], [joined[label] for label in summed]
    site.mixes(sums, axes)
    if (count := merged(sums)).is_free:
        site.tally = Tally(count)
    read_factor(site, count)
    return axes


@rule(MatMul, MatMulInteger, MatMulInteger16, MatMulIntegerToFloat, QLinearMatMul)
def _matmul(site: Site) -> Results:
    second = 3 if isinstance(site.op, QLinearMatMul) else 1
    left, right = len(site.axes(0)), len(site.axes(second))
    rows: list[Hashable] = [*range(2 - left, 0), "m", "k"]
    columns: list[Hashable] = [*range(2 - right, 0), "k", "n"]
    result = [*range(2 - max(left, right), 0), *["m"] * (left > 1), *["n"] * (right > 1)]
    return [_contracted(site, {0: rows[-left:], second: columns[:right]}, result)]


@rule(ScaledMatMul)
def _scaled_matmul(site: Site) -> Results:
    op, (left, right) = site.op, (len(site.axes(position)) for position in (0, 1))
    if min(left, right) < 2:
        return general(site)
    labels: dict[int, list[Hashable]] = {}
    for position, layout, last in ((0, op.left, "mk"), (1, op.right, "kn")):
        places = range(len(site.axes(position)))
        names = dict(zip(layout.undone(places), [*range(2 - len(places), 0), *last]))
        labels[position] = [names[place] for place in places]
    return [_contracted(site, labels, [*range(2 - max(left, right), 0), "m", "n"])]


@rule(Gemm, QuantizedGemm)
def _gemm(site: Site) -> Results:
    op = site.op
    if len(site.axes(0)) != 2:
        return general(site)
    if isinstance(op, Gemm):
        second, bias, turned = 1, 2, (op.transpose_a, op.transpose_b)
    else:
        second, bias, turned = 3, 6, (op.left, op.right)
    labels = {0: "km" if turned[0] else "mk", second: "nk" if turned[1] else "kn"}
    if site.has(bias):
        labels[bias] = "mn"[2 - len(site.axes(bias)) :]
    return [_contracted(site, labels, ["m", "n"])]


@rule(MatMulNBits, MatMulBnb4, MatMulSmallFloats)
def _by_packed_weights(site: Site) -> Results:
    *rows, inner = site.axes()
    site.rigid([inner], TIED, [1])
    return [[*rows, site.old_axes()[-1]]]


@rule(Einsum)
def _einsum(site: Site) -> Results:
    operands, result = site.op._terms
    labels = {p: _labels(term, len(site.axes(p))) for p, term in enumerate(operands)}
    return [_contracted(site, labels, _labels(result, len(site.old_axes())))]


def _labels(term: str, rank: int) -> list[Hashable]:
    front, dots, back = term.partition("...")
    return [*front, *range(len(front) + len(back) - rank if dots else 0, 0), *back]
